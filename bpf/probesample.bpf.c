// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Filters each hit of a kprobe or uprobe, and turns every Nth match into a perf sample. */
#include "probesample.h"
#include "target.bpf.h"

const volatile struct filter_code filter;
const volatile __u64 every = 1;
const volatile __u32 site_count = 1;
/* A probe on write() would otherwise feed on the writing of its own samples. */
const volatile __u32 recorder_pid;

__u64 matches;

/* Each CPU's sites in turn. Read through mmap: during a map system call, kprobes are skipped. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct site_counts);
} sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u64);
} thread_matches SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} samples SEC(".maps");

/* Atomic although per CPU, since a uprobe's program can be preempted. */
static __always_inline void count(__u64 *counter)
{
	__sync_fetch_and_add(counter, 1);
}

static __always_inline bool is_due_in_thread(struct site_counts *counts)
{
	__u64 task = bpf_get_current_task(), first = 1;
	__u64 *seen = bpf_map_lookup_elem(&thread_matches, &task);

	if (seen)
		return (*seen)++ % every == 0;
	if (!bpf_map_update_elem(&thread_matches, &task, &first, BPF_NOEXIST))
		return true;
	count(&counts->uncounted);
	return false;
}

static __always_inline int on_hit(struct pt_regs *regs, bool per_thread)
{
	struct probe_hit hit = { 0 };
	struct site_counts *counts;
	__u64 verdict;
	__u32 slot;

	if (!target_is_current() || (!target_settings.by_id && current_pid() == recorder_pid))
		return 0;
	/* Cookies came in 5.15. One site needs none. */
	if (site_count > 1)
		hit.site = (__u32)bpf_get_attach_cookie(regs);
	slot = bpf_get_smp_processor_id() * site_count + hit.site;
	counts = bpf_map_lookup_elem(&sites, &slot);
	if (!counts)
		return 0;
	count(&counts->hits);
	read_argument_registers(regs, hit.arguments);
	if (!filter_run(&filter, hit.arguments, &verdict)) {
		count(&counts->unknown);
		return 0;
	}
	if (!verdict)
		return 0;
	count(&counts->matched);
	if (every > 1 && !(per_thread ? is_due_in_thread(counts)
				      : __sync_fetch_and_add(&matches, 1) % every == 0))
		return 0;
	count(&counts->kept);
	bpf_get_current_comm(hit.comm, sizeof(hit.comm));
	if (bpf_perf_event_output(regs, &samples, BPF_F_CURRENT_CPU, &hit, sizeof(hit)))
		count(&counts->dropped);
	return 0;
}

/* Two programs, since a kernel without fetch-and-add refuses it even in dead code. */
SEC("kprobe")
int sample_globally(struct pt_regs *regs)
{
	return on_hit(regs, false);
}

SEC("kprobe")
int sample_per_thread(struct pt_regs *regs)
{
	return on_hit(regs, true);
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(forget_thread, struct task_struct *task)
{
	bpf_map_delete_elem(&thread_matches, &task);
	return 0;
}
