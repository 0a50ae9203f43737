/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The recording sink: applies --every and --max-rate, and sends the rest as perf samples. */
#pragma once

#include "caller_hint.bpf.h"
#include "probesample/counts.bpf.h"

__u64 matches;
/* --max-rate: each sample advances this time. Too far ahead of now, samples are refused. */
__u64 rate_used_until;
/* When the ring first and last overflowed. User space zeroes the first as it records the loss. */
__u64 first_drop_ns, last_drop_ns;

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

static __always_inline void note_drop(struct site_counts *counts)
{
	last_drop_ns = bpf_ktime_get_ns();
	if (!first_drop_ns)
		first_drop_ns = last_drop_ns;
	count(&counts->dropped);
}

/* In call_tree.bpf.h. */
static long send_tree(void *context, const struct call_key *key, const void *hit);

/*
 * With --return, `key` is the call's, and there must be room for `return_address` after `hit`.
 * With `has_hint`, the context is a kprobe's, and there must be room for a struct caller_hint.
 */
static __always_inline void add_to_recording(void *context, struct probesample_hit *hit,
					     struct site_counts *counts, bool per_thread,
					     const struct call_key *key, __u64 return_address,
					     bool has_hint)
{
	__u32 size = settings.sample_size;
	char *end = (char *)hit;

	if (!is_due(counts, per_thread))
		return;
	if (!is_within_rate()) {
		count(&counts->rate_limited);
		return;
	}
	count(&counts->kept);
	/* Or the compiler would assume that the address is inside the hit. */
	OPAQUE(end);
	if (key) {
		*(__u64 *)(end + size) = return_address;
		size += sizeof(return_address);
	} else if (has_hint) {
		take_caller_hint((void *)(end + size), (const void *)pointer_as_number(context));
		size += sizeof(struct caller_hint);
	}
	if (key && settings.call_depth
		    ? send_tree(context, key, hit)
		    : bpf_perf_event_output(context, &samples, BPF_F_CURRENT_CPU, hit, size))
		note_drop(counts);
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(forget_thread, struct task_struct *task)
{
	bpf_map_delete_elem(&thread_matches, &task);
	return 0;
}

/*
 * A new task may get an exited task's address, and forget_thread() may not have run: from Linux 7.2
 * tracepoint programs are preemptible, and __bpf_trace_run() skips a program while another task is
 * preempted inside it on the same CPU.
 */
SEC("raw_tp/sched_wakeup_new")
int BPF_PROG(clear_reused_task, struct task_struct *task)
{
	bpf_map_delete_elem(&thread_matches, &task);
	return 0;
}
