// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* What every site does with a hit. Fetching and -f are generated per site: see expr/emit.c. */
#include "probesample.h"
#include "map_access.bpf.h"
#include "target.bpf.h"

const volatile struct sample_settings settings;

__u64 matches;
__u64 rate_used_until;
/* When samples found no room. User space zeroes the first as it records a loss. */
__u64 first_drop_ns, last_drop_ns;
__u64 fired[FIRED_COUNTERS * FIRED_STRIDE];
struct aggregate empty_aggregate;

/* Each shard's sites in turn. Read through mmap: during a map system call, kprobes are skipped. */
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

/* The stack pointer tells recursive calls apart, and the site those that end in a jump. */
struct call_key {
	__u64 task, stack_pointer, site;
};

/* Least recently used, since some calls never return. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct call_key);
	__type(value, struct probesample_hit);
} open_calls SEC(".maps");

/* The key is the start of a hit's `args`; the loader sets its size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct aggregate));
} aggregates SEC(".maps");

MAP_ACCESS(aggregates, struct aggregate)

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} samples SEC(".maps");

#define CALL_PLACEHOLDER(number, first, second)                                                    \
	({                                                                                         \
		__u64 result;                                                                      \
		__asm__ volatile("r1 = %1; r2 = %2; r0 = %3; %0 = r0"                              \
				 : "=r"(result)                                                    \
				 : "r"(first), "r"(second), "i"(number)                            \
				 : "r0", "r1", "r2", "r3", "r4", "r5", "memory");                  \
		result;                                                                            \
	})

/* Atomic although spread by CPU, since a uprobe's program can be preempted. */
static __always_inline void count(__u64 *counter)
{
	__sync_fetch_and_add(counter, 1);
}

static __always_inline struct site_counts *counts_of(__u32 site)
{
	__u32 slot =
		(bpf_get_smp_processor_id() & settings.shard_mask) * settings.site_count + site;

	return bpf_map_lookup_elem(&sites, &slot);
}

static __always_inline void count_firing(void)
{
	if (settings.counts_firings)
		count(&fired[(__u64)(bpf_get_smp_processor_id() % FIRED_COUNTERS) * FIRED_STRIDE]);
}

static __always_inline bool is_watched(void)
{
	count_firing();
	return target_is_current() &&
	       (target_settings.by_id || current_pid() != settings.recorder_pid);
}

static __always_inline void describe_task(struct probesample_hit *hit)
{
	hit->pid = current_pid();
	hit->tid = current_tid();
	hit->cpu = bpf_get_smp_processor_id();
	hit->reserved = 0;
	bpf_get_current_comm(hit->comm, sizeof(hit->comm));
}

static __always_inline bool is_due_in_thread(struct site_counts *counts)
{
	__u64 task = bpf_get_current_task(), first = 1;
	__u64 *seen = bpf_map_lookup_elem(&thread_matches, &task);

	if (seen)
		return (*seen)++ % settings.every == 0;
	if (!bpf_map_update_elem(&thread_matches, &task, &first, BPF_NOEXIST))
		return true;
	count(&counts->uncounted);
	return false;
}

static __always_inline bool is_due(struct site_counts *counts, bool per_thread)
{
	if (settings.every == 1)
		return true;
	if (settings.is_random)
		return ((__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) %
			       settings.every ==
		       0;
	if (per_thread)
		return is_due_in_thread(counts);
	return __sync_fetch_and_add(&matches, 1) % settings.every == 0;
}

static __always_inline bool is_within_rate(void)
{
	__u64 now;

	if (!settings.rate_cost_ns)
		return true;
	now = bpf_ktime_get_ns();
	if (rate_used_until > now + settings.rate_burst_ns)
		return false;
	if (rate_used_until < now)
		rate_used_until = now;
	__sync_fetch_and_add(&rate_used_until, settings.rate_cost_ns);
	return true;
}

/* Without branches, which would multiply the verifier's work. */
static __always_inline __u64 bit_length(__u64 value)
{
	__u64 length = 0;

#pragma unroll
	for (__u64 step = 32; step; step /= 2) {
		__u64 shift = -(value >> step);

		OPAQUE(shift);
		shift = (shift >> 63) * step;
		value >>= shift;
		length += shift;
	}
	return length + value;
}

static __always_inline void add_to_aggregate(struct probesample_hit *hit,
					     struct site_counts *counts)
{
	__u64 value = hit->args[AGGREGATED_VALUE], sign = value >> 63, length;
	struct aggregate *aggregate;

	hit->args[AGGREGATED_VALUE] = !probesample_known(hit, AGGREGATED_KEY);
	aggregate = map_find_or_add(&aggregates, hit->args, &empty_aggregate);
	if (!aggregate) {
		count(&counts->uncounted);
		return;
	}
	count(&aggregate->count);
	length = bit_length((value ^ -sign) + sign);
	OPAQUE(length);
	if (probesample_known(hit, AGGREGATED_VALUE) && length <= 64) {
		count(&aggregate->buckets[sign][length]);
		__sync_fetch_and_add(&aggregate->sum, value & (sign - 1));
	} else {
		count(&aggregate->unknown);
	}
}

static __always_inline void note_drop(struct site_counts *counts)
{
	last_drop_ns = bpf_ktime_get_ns();
	if (!first_drop_ns)
		first_drop_ns = last_drop_ns;
	count(&counts->dropped);
}

static __always_inline int judge(struct pt_regs *regs, struct probesample_hit *hit, __u64 verdict,
				 bool per_thread)
{
	struct site_counts *counts;

	/* Only the bare template gets this. */
	if (verdict > VERDICT_UNKNOWN)
		return 0;
	// NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the site code has set it
	counts = counts_of(hit->site);
	if (!counts)
		return 0;
	count(&counts->hits);
	if (verdict == VERDICT_UNKNOWN)
		count(&counts->unknown);
	if (verdict != VERDICT_YES)
		return 0;
	if (!settings.needs_task)
		describe_task(hit);
	if (settings.has_user_filter && !(__u32)CALL_PLACEHOLDER(PLACEHOLDER_USER_FILTER, hit, 0L))
		return 0;
	count(&counts->matched);
	if (settings.aggregates) {
		add_to_aggregate(hit, counts);
	} else if (!is_due(counts, per_thread)) {
		return 0;
	} else if (!is_within_rate()) {
		count(&counts->rate_limited);
	} else {
		count(&counts->kept);
		if (bpf_perf_event_output(regs, &samples, BPF_F_CURRENT_CPU, hit,
					  settings.sample_size))
			note_drop(counts);
	}
	return 0;
}

static __always_inline int on_hit(struct pt_regs *regs, bool per_thread)
{
	struct probesample_hit hit;

	if (!is_watched())
		return 0;
	if (settings.needs_task)
		describe_task(&hit);
	return judge(regs, &hit, CALL_PLACEHOLDER(PLACEHOLDER_SITE_CODE, regs, &hit), per_thread);
}

/* The site code is called twice: first with no hit, for the number of its site alone. */
static __always_inline int on_return(struct pt_regs *regs, bool per_thread)
{
	struct call_key key = { bpf_get_current_task(), stack_pointer_at_entry(regs, true), 0 };
	const struct probesample_hit *saved;
	struct probesample_hit hit;

	count_firing();
	key.site = CALL_PLACEHOLDER(PLACEHOLDER_SITE_CODE, regs, 0L);
	saved = bpf_map_lookup_elem(&open_calls, &key);
	if (!saved || !target_state.live)
		return 0;
	bpf_probe_read_kernel(&hit, sizeof(hit), saved);
	bpf_map_delete_elem(&open_calls, &key);
	if (settings.needs_task)
		describe_task(&hit);
	return judge(regs, &hit, CALL_PLACEHOLDER(PLACEHOLDER_SITE_CODE, regs, &hit), per_thread);
}

SEC("kprobe")
int enter_call(struct pt_regs *regs)
{
	struct probesample_hit hit;
	struct site_counts *counts;
	struct call_key key;

	if (!is_watched())
		return 0;
	describe_task(&hit);
	if (CALL_PLACEHOLDER(PLACEHOLDER_SITE_CODE, regs, &hit) != VERDICT_YES)
		return 0;
	key = (struct call_key){ bpf_get_current_task(), stack_pointer_at_entry(regs, false),
				 hit.site };
	bpf_map_update_elem(&open_calls, &key, &hit, BPF_ANY);
	counts = counts_of(hit.site);
	if (counts)
		count(&counts->entered);
	return 0;
}

/* Two of each, since a kernel without fetch-and-add refuses it even in dead code. */
#define TEMPLATES(handler)                                                                         \
	SEC("kprobe")                                                                              \
	int handler##_global(struct pt_regs *regs)                                                 \
	{                                                                                          \
		return handler(regs, false);                                                       \
	}                                                                                          \
	SEC("kprobe")                                                                              \
	int handler##_thread(struct pt_regs *regs)                                                 \
	{                                                                                          \
		return handler(regs, true);                                                        \
	}

TEMPLATES(on_hit)
TEMPLATES(on_return)

SEC("raw_tp/sched_process_exit")
int BPF_PROG(forget_thread, struct task_struct *task)
{
	bpf_map_delete_elem(&thread_matches, &task);
	return 0;
}

/* From Linux 7.2 the kernel can skip forget_thread(), and a new task may get the same address. */
SEC("raw_tp/sched_wakeup_new")
int BPF_PROG(forget_predecessor, struct task_struct *task)
{
	bpf_map_delete_elem(&thread_matches, &task);
	return 0;
}
