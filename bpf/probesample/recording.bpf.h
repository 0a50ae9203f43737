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

struct hinted_sample {
	struct probesample_hit hit;
	__u64 return_address;
	struct caller_hints hints;
};

/* Not on the BPF stack, which a --bpf filter shares. */
struct sample_buffer {
	__u64 users;
	struct hinted_sample sample;
};

/*
 * The kernel never nests kprobe programs on a CPU, so one buffer is theirs. Tracepoint programs
 * interrupt and preempt each other, and share the rest.
 */
#define SAMPLE_BUFFERS 3

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SAMPLE_BUFFERS);
	__type(key, __u32);
	__type(value, struct sample_buffer);
} sample_buffers SEC(".maps");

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
#define NO_TREE 1
static long send_tree(void *context, const struct call_key *key, const void *hit);

/* Sends the `size` bytes at `hit`, and after them the hints from a kprobe's registers. */
static __noinline long send_with_hints(void *context, const void *hit, __u64 size)
{
	__u32 first = 0;
	struct sample_buffer *buffer = bpf_map_lookup_elem(&sample_buffers, &first);

	if (!buffer || size > __builtin_offsetof(struct hinted_sample, hints))
		return -1;
	bpf_probe_read_kernel(&buffer->sample, (__u32)size, hit);
	take_caller_hints((void *)&buffer->sample + size, (const void *)pointer_as_number(context));
	return bpf_perf_event_output(context, &samples, BPF_F_CURRENT_CPU, &buffer->sample,
				     size + sizeof(struct caller_hints));
}

/* Two programs that claim a buffer at once may both go without it, but never both have it. */
static __always_inline struct sample_buffer *claim_sample_buffer(void)
{
#pragma unroll
	for (int i = 1; i < SAMPLE_BUFFERS; i++) {
		__u32 index = i;
		struct sample_buffer *buffer = bpf_map_lookup_elem(&sample_buffers, &index);

		if (!buffer)
			break;
		__sync_fetch_and_add(&buffer->users, 1);
		if (*(volatile __u64 *)&buffer->users == 1)
			return buffer;
		__sync_fetch_and_add(&buffer->users, -1);
	}
	return NULL;
}

static __noinline long send_with_tracepoint_hints(void *arguments, void *hit)
{
	__u64 frames[FIRST_RECORD_DEPTH], size = settings.sample_size;
	struct sample_buffer *buffer = claim_sample_buffer();
	long err;

	if (!buffer)
		return bpf_perf_event_output(arguments, &samples, BPF_F_CURRENT_CPU, hit, size);
	bpf_probe_read_kernel(&buffer->sample, (__u32)size, hit);
	bpf_get_stack(arguments, frames, sizeof(frames), 0);
	take_tracepoint_hints((void *)&buffer->sample + size, arguments, frames);
	err = bpf_perf_event_output(arguments, &samples, BPF_F_CURRENT_CPU, &buffer->sample,
				    size + sizeof(struct caller_hints));
	__sync_fetch_and_add(&buffer->users, -1);
	return err;
}

/*
 * With --return, `key` is the call's, and there must be room for `return_address` after `hit`.
 * With `has_registers`, the context is a struct pt_regs.
 */
static __always_inline void add_to_recording(void *context, struct probesample_hit *hit,
					     struct site_counts *counts, bool per_thread,
					     const struct call_key *key, __u64 return_address,
					     bool has_registers)
{
	__u32 size = settings.sample_size;
	char *end = (char *)hit;
	long err;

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
	}
	err = key && settings.call_depth ? send_tree(context, key, hit) : NO_TREE;
	if (err == NO_TREE) {
		if (has_registers && settings.sends_caller_hints)
			err = send_with_hints(context, hit, size);
		else if (!has_registers && settings.tracepoints_send_hints)
			err = send_with_tracepoint_hints(context, hit);
		else
			err = bpf_perf_event_output(context, &samples, BPF_F_CURRENT_CPU, hit,
						    size);
	}
	if (err)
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
