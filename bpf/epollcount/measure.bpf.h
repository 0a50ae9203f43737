/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Records the result and duration of each wait, and the busy stretches between waits.
 *
 * A thread is busy whenever it is not waiting. A loop is busy only while no thread waits in it,
 * because runtimes such as Go and Tokio move the polling from thread to thread.
 */
#pragma once

#include "epollcount/capture.bpf.h"
#include "epollcount/stalls.bpf.h"

#define NO_TIMEOUT (~0ULL)
#define UNKNOWN_TIMEOUT (NO_TIMEOUT - 1)

HASH_MAP(errors, struct error_key, __u64, EPOLL_MAX_ERROR_COUNTERS);
MAP_ACCESS(errors, __u64)

static __always_inline struct measures *measures_at(__u32 slot)
{
	return bpf_map_lookup_elem(&measures, &slot);
}

static __always_inline void add_time(struct measures *into, enum epoll_time time, __u64 ns)
{
	__u64 octave = histogram_octave(ns);

	add(&into->counters[COUNTER_FIRST_TIME + time], ns);
	OPAQUE(octave);
	if (octave < HISTOGRAM_OCTAVES)
		__sync_fetch_and_add(&into->buckets[time][octave], 1);
}

static __always_inline void add_busy_time(__u32 slot, __u64 ns)
{
	__u64 step = histogram_index(ns) / BUSY_STEP_WIDTH, tag = epoch;
	__u64 tagged = tag << LONGEST_BITS | (ns & ((1ULL << LONGEST_BITS) - 1)), *longest;
	struct measures *into = measures_at(slot);

	if (!into)
		return;
	longest = &into->longest_busy[tag & 1];
	if (tagged > *longest || *longest >> LONGEST_BITS != tag)
		*longest = tagged;
	add(&into->counters[COUNTER_FIRST_TIME + TIME_BUSY], ns);
	OPAQUE(step);
	if (step < BUSY_STEPS)
		__sync_fetch_and_add(&into->busy_steps[step], 1);
}

static __always_inline void end_loop_stretch(struct row *loop, __u32 slot, __u64 now,
					     __u64 stall_ns)
{
	__u64 start = *(volatile __u64 *)&loop->left_ns;

	if (!start || loop->waiters || start > now)
		return;
	loop->left_ns = 0;
	add_busy_time(slot, now - start);
	if (settings.diagnoses && now - start > stall_ns)
		send_stall(slot, start, now, 0);
}

/* The same, away from the hot path. As a global function, it is verified only once. */
__noinline int end_stretch_of(__u32 slot, __u64 now, __u64 stall_ns)
{
	struct row *loop = row_at(slot);

	if (loop)
		end_loop_stretch(loop, slot, now, stall_ns);
	return 0;
}

/*
 * Closes the thread's current state, before its next wait or its exit. With `leaves_loop`, the
 * thread will not return to its loop, so the loop's busy stretch ends too if this thread began it.
 * A thread that is still marked as waiting had its exit hook skipped.
 */
static __always_inline void end_thread_stretch(struct thread *thread, __u64 now, bool leaves_loop,
					       __u64 stall_ns)
{
	__u64 since = thread->since_ns;
	struct row *loop;

	thread->since_ns = 0;
	if (settings.grouping == ROW_THREAD && thread->state == THREAD_IS_BUSY && thread->group)
		add_busy_time(thread->group, now - since);
	if (!leaves_loop && thread->state != THREAD_IS_WAITING)
		return;
	loop = row_at(thread->loop);
	if (!loop || thread->loop == thread->process)
		return;
	if (thread->state == THREAD_IS_WAITING) {
		loop->left_ns = 0;
		__sync_fetch_and_add(&loop->waiters, -1);
	} else if (loop->left_thread == thread->slot) {
		end_stretch_of(thread->loop, now, stall_ns);
	}
}

static __always_inline void begin_wait(struct thread *thread, struct row *loop, __u64 now)
{
	if (thread->loop != thread->process) {
		if (settings.grouping == ROW_CGROUP && thread->group && loop->left_ns &&
		    !loop->waiters && loop->left_ns <= now)
			add_busy_time(thread->group, now - loop->left_ns);
		end_loop_stretch(loop, thread->loop, now, settings.short_stall_ns);
		if (settings.diagnoses && loop->nested_ns)
			end_nested_stretch(thread->loop, now);
		__sync_fetch_and_add(&loop->waiters, 1);
	}
	thread->switches = loop->is_captured ? BPF_CORE_READ(current_task(), nvcsw) + 1 : 0;
	thread->state = THREAD_IS_WAITING;
	thread->since_ns = now;
}

/*
 * The wait's timeout in nanoseconds. Called on return, when the kernel has faulted in
 * epoll_pwait2()'s timespec: bpf_probe_read_user() cannot fault pages in.
 */
static __always_inline __u64 timeout_of(const struct thread *thread)
{
	const __u64 longest_seconds = 1ULL << 33;
	__u64 timespec[2];

	if (thread->call != CALL_EPOLL_PWAIT2)
		return (__s32)thread->timeout < 0 ? NO_TIMEOUT
						  : (__u32)thread->timeout * 1000000ULL;
	if (!thread->timeout)
		return NO_TIMEOUT;
	if (bpf_probe_read_user(timespec, sizeof(timespec), (const void *)thread->timeout))
		return UNKNOWN_TIMEOUT;
	return timespec[0] > longest_seconds ? NO_TIMEOUT
					     : timespec[0] * 1000000000 + (__u32)timespec[1];
}

static __always_inline void count_error(struct measures *into, __u32 slot, __u32 errnum)
{
	__u64 zero = 0,
	      *count = map_find_or_add(&errors, &(struct error_key){ slot, errnum }, &zero);

	if (count)
		add(count, 1);
	else
		count_loss(LOSS_NO_ROOM_FOR_RESULT);
	if (errnum == EINTR)
		add(&into->counters[COUNTER_INTERRUPTED], 1);
	/* Raised last, because user space reads the `errors` map when this counter changes. */
	add(&into->counters[COUNTER_FAILED], 1);
}

__noinline int add_timeout(__u32 slot, __u64 timeout, __u64 waited, __u32 has_expired)
{
	struct measures *into = measures_at(slot);

	if (!into)
		return 0;
	add_time(into, TIME_ASKED, timeout);
	if (has_expired) {
		add(&into->counters[COUNTER_TIMEOUTS], 1);
		add(&into->counters[COUNTER_EXPIRED_NS], timeout);
		add_time(into, TIME_OVERSHOOT, waited > timeout ? waited - timeout : 0);
	}
	return 0;
}

/* `is_notable`: the batch is full, or the empty poll is a repeated one. */
static __always_inline int add_result(__u32 slot, __s64 result, __u64 timeout, __u64 waited,
				      __u32 is_notable)
{
	struct measures *into = measures_at(slot);

	if (!into)
		return 0;
	if (result < 0) {
		count_error(into, slot, (__u32)-result);
		if (result != -EINTR)
			return 0;
	} else if (result) {
		add(&into->counters[COUNTER_READY], 1);
		add(&into->counters[COUNTER_EVENTS], result);
	}
	if (is_notable && result)
		add(&into->counters[COUNTER_FULL_BATCHES], 1);
	if (is_notable && !result)
		add(&into->counters[COUNTER_REPEATED_EMPTY_POLLS], 1);
	else if (!timeout && result >= 0)
		add(&into->counters[result ? COUNTER_READY_POLLS : COUNTER_EMPTY_POLLS], 1);
	else if (timeout == NO_TIMEOUT)
		add(&into->counters[COUNTER_UNLIMITED], 1);
	else if (timeout && timeout != UNKNOWN_TIMEOUT)
		add_timeout(slot, timeout, waited, !result);
	add_time(into, TIME_WAITING, waited);
	return 0;
}

/* A global function, so that it is verified only once. The hot path inlines add_result(). */
__noinline int add_group_result(__u32 slot, __s64 result, __u64 timeout, __u64 waited,
				__u32 is_notable)
{
	return add_result(slot, result, timeout, waited, is_notable);
}

/* When the current event capture began. An older wait's `switches` is from a previous capture. */
__u64 capture_started_ns;

static __always_inline void count_for_capture(struct thread *thread, long result, __u64 began_ns)
{
	struct measures *into = measures_at(thread->loop);
	__u64 switches = BPF_CORE_READ(current_task(), nvcsw);

	if (!into)
		return;
	if (thread->switches && began_ns >= capture_started_ns)
		add(&into->counters[COUNTER_CAPTURED_WAKEUPS], switches + 1 - thread->switches);
	else
		thread->switches_on_return = switches;
	if (result > 0) {
		add(&into->counters[COUNTER_CAPTURED_RETURNS], 1);
		capture_events(thread->loop, thread->events, (__u32)result);
	}
}

static __always_inline void end_wait(struct thread *thread, long result)
{
	__u64 now = bpf_ktime_get_ns(), waited = now - thread->since_ns;
	/* A call that fails on its arguments has not waited, and so starts no busy stretch. */
	bool has_waited = result >= 0 || result == -EINTR, is_notable;
	__u64 timeout = has_waited ? timeout_of(thread) : UNKNOWN_TIMEOUT;
	struct row *loop = row_at(thread->loop);

	if (!loop)
		return;
	thread->since_ns = 0;
	if (has_waited && timeout == UNKNOWN_TIMEOUT)
		count_loss(LOSS_UNREADABLE_TIMEOUT);
	loop->empty_run = !result && !timeout ? loop->empty_run + 1 : 0;
	is_notable = loop->empty_run > EMPTY_POLLS_IN_HEALTHY_RUN ||
		     (result > 1 && result == thread->max_events);
	add_result(thread->loop, result, timeout, waited, is_notable);
	if (settings.grouping && thread->group)
		add_group_result(thread->group, result, timeout, waited, is_notable);
	if (loop->is_captured)
		count_for_capture(thread, result, now - waited);
	if (thread->loop != thread->process) {
		loop->left_thread = thread->slot;
		loop->left_ns = has_waited ? now : 0;
		__sync_fetch_and_add(&loop->waiters, -1);
	}
	thread->returned = (__s32)result;
	thread->state = has_waited ? THREAD_IS_BUSY : THREAD_IS_IDLE;
	thread->since_ns = now;
}

/* Discards the busy stretch before a wait whose entry hook was skipped: its end is unknown. */
static __always_inline void drop_busy_stretch(struct thread *thread)
{
	struct row *loop = row_at(thread->loop);

	if (loop)
		loop->left_ns = 0;
	thread->state = THREAD_IS_IDLE;
}
