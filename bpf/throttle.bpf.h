/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Reads how long a cgroup's run queue on one CPU has been throttled by a CPU quota, its own or an
 * ancestor's. No tracepoint tells of it: see tg_throttle_down() and tg_unthrottle_up().
 */
#pragma once

#include "kernel.bpf.h"

/* The times are on one of the run queue's clocks. */
struct throttle {
	/* Of the periods that have ended; and when the current one began, or 0. */
	__u64 total, began;
};

static __always_inline bool kernel_has_quotas(void)
{
	return bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count);
}

/*
 * From Linux 6.18, a throttled group's task runs on until it returns to user mode, and is taken off
 * the run queue there: see throttle_cfs_rq_work(). Before, the whole queue stopped at once.
 */
static __always_inline bool kernel_throttles_tasks(void)
{
	return bpf_core_field_exists(((struct task_struct *)0)->throttled);
}

/* The queue through which a runnable task can be throttled before it next runs, or NULL. */
static __always_inline struct cfs_rq *throttling_queue(struct task_struct *task, bool is_typed)
{
	if (!kernel_has_quotas())
		return NULL;
	if (kernel_throttles_tasks() ? !READ_FIELD(is_typed, task, throttled)
				     : READ_FIELD(is_typed, task, prio) < FIRST_FAIR_PRIORITY)
		return NULL;
	return READ_FIELD(is_typed, task, se.cfs_rq);
}

/* The same cgroup's queue on another CPU. Not for kernels that throttle tasks. */
static __always_inline struct cfs_rq *queue_on_cpu(struct cfs_rq *queue, __u32 cpu)
{
	struct cfs_rq *other = NULL;

	if (kernel_has_quotas() && !kernel_throttles_tasks())
		bpf_probe_read_kernel(&other, sizeof(void *),
				      BPF_CORE_READ(queue, tg, cfs_rq) + cpu);
	return other;
}

/*
 * Linux 6.5 added the "self" clock. The PELT clock of the kernels before it runs slow on a CPU that
 * is busy below its top frequency, and replaced the task clock in 5.19 and its stable backports.
 */
static __always_inline struct throttle throttle_of(struct cfs_rq *queue, bool is_typed)
{
	if (bpf_core_field_exists(queue->throttled_clock_self))
		return (struct throttle){ READ_FIELD(is_typed, queue, throttled_clock_self_time),
					  READ_FIELD(is_typed, queue, throttled_clock_self) };
	if (bpf_core_field_exists(queue->throttled_clock_pelt))
		return (struct throttle){ READ_FIELD(is_typed, queue, throttled_clock_pelt_time),
					  READ_FIELD(is_typed, queue, throttle_count)
						  ? READ_FIELD(is_typed, queue,
							       throttled_clock_pelt)
						  : 0 };
	if (bpf_core_field_exists(queue->throttled_clock_task))
		return (struct throttle){ READ_FIELD(is_typed, queue, throttled_clock_task_time),
					  READ_FIELD(is_typed, queue, throttle_count)
						  ? READ_FIELD(is_typed, queue,
							       throttled_clock_task)
						  : 0 };
	return (struct throttle){ 0 };
}

/* Now, on the clock of throttle_of(). An idle CPU's clocks stand still, so ours makes up the lag.
 */
static __always_inline __u64 throttle_clock(struct cfs_rq *queue)
{
	struct rq *rq;
	__u64 theirs, ours;

	if (!kernel_has_quotas())
		return 0;
	rq = BPF_CORE_READ(queue, rq);
	theirs = BPF_CORE_READ(rq, clock);
	ours = BPF_CORE_READ(current_task(), se.cfs_rq, rq, clock);
	ours = ours > theirs ? ours : theirs;
	if (bpf_core_field_exists(queue->throttled_clock_self))
		return ours;
	if (bpf_core_field_exists(queue->throttled_clock_pelt))
		return BPF_CORE_READ(rq, clock_pelt) - BPF_CORE_READ(rq, lost_idle_time) + ours -
		       theirs;
	return BPF_CORE_READ(rq, clock_task) + ours - theirs;
}

/* How much of the last `ns` the queue was throttled, given its counters at the start of that. */
__noinline __u64 throttled_during(__u64 address, __u64 total_before, __u64 began_before, __u64 ns)
{
	struct cfs_rq *queue = (struct cfs_rq *)address;
	struct throttle throttle = throttle_of(queue, false);
	__s64 throttled = (__s64)(throttle.total - total_before), earlier;
	__u64 now;

	if (!throttled && !throttle.began)
		return 0;
	now = throttle_clock(queue);
	if (throttle.began)
		throttled += (__s64)(now - throttle.began);
	earlier = (__s64)(now - ns - began_before);
	if (began_before && earlier > 0)
		throttled -= earlier;
	return throttled < 0 ? 0 : (__u64)throttled < ns ? (__u64)throttled : ns;
}
