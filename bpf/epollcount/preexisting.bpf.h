/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Takes over the threads that were waiting or stuck before the run, so that no hook saw them start.
 */
#pragma once

#include "epollcount/measure.bpf.h"

/*
 * The tasks that are counted among a loop's waiters for a preexisting wait. A hook and user space
 * can both notice its end, and the one that deletes the entry acts on it.
 */
HASH_MAP(preexisting_waits, __u64, __u8, EPOLL_MAX_PREEXISTING_WAITS);

static __always_inline bool is_in_preexisting_wait(const struct thread *thread)
{
	return settings.adopts_threads && thread->is_preexisting;
}

/* NULL if there is no room, or if the thread has a slot already. */
static __always_inline struct thread *adopt_thread(const struct row *loop, __u32 slot, __u64 task)
{
	__u32 thread_slot = add_thread(task, loop->key.process);
	struct thread *thread = thread_slot ? thread_at(thread_slot) : NULL;

	if (thread) {
		thread->loop = slot;
		thread->epfd = (__s32)loop->key.detail;
	}
	return thread;
}

static __always_inline void add_preexisting_wait(struct row *loop, __u32 slot, __u64 task)
{
	struct thread *thread;

	if (bpf_map_update_elem(&preexisting_waits, &task, &(__u8){ 0 }, BPF_NOEXIST))
		return;
	__sync_fetch_and_add(&loop->waiters, 1);
	loop->had_preexisting_wait = true;
	thread = adopt_thread(loop, slot, task);
	if (thread)
		thread->is_preexisting = true;
}

/* If the thread is waiting in another loop, this one's stretch is a nested one. */
static __always_inline void add_preexisting_stall(struct row *loop, __u32 slot, __u64 task,
						  __u64 now)
{
	struct eventpoll *instance = epoll_of((struct task_struct *)task, (__u32)loop->key.detail);
	struct thread *thread = task ? adopt_thread(loop, slot, task) : NULL;

	if (thread)
		thread->first_seen_ns = now;
	else if (task)
		thread = find_thread(task);
	loop->left_thread = thread ? thread->slot : 0;
	if (thread && (thread->is_preexisting || thread->state != THREAD_IS_IDLE) &&
	    !thread->outer) {
		thread->outer = slot;
		loop->nested_ns = now;
	} else if (thread && instance && is_polled_by(instance, (struct task_struct *)task)) {
		thread->span_kind = SPAN_IN_POLL;
	} else if (!thread || !thread->is_preexisting) {
		loop->left_ns = now;
	}
}

/*
 * The task is known to have left its preexisting wait by `now`. If the scheduler clock has it on a
 * CPU, it did so as it was switched in: at a switch out since then, this would have been called.
 */
__noinline int end_preexisting_wait(__u64 task, __u32 slot, __u64 now)
{
	struct thread *thread = find_thread(task);
	const struct thread_clock *clock =
		thread && settings.diagnoses ? clock_at(thread->slot) : NULL;
	struct row *loop = row_at(slot);

	if (thread)
		thread->is_preexisting = false;
	if (bpf_map_delete_elem(&preexisting_waits, &(__u64){ task }) || !loop)
		return 0;
	if (clock && clock->state == PART_ON_CPU && clock->since_ns < now)
		now = clock->since_ns;
	if (thread && !thread->first_seen_ns)
		thread->first_seen_ns = now;
	/* Another thread may have left the loop later. */
	if (loop->left_ns < now) {
		loop->left_thread = thread ? thread->slot : 0;
		loop->left_ns = thread ? now : 0;
	}
	__sync_fetch_and_add(&loop->waiters, -1);
	return 0;
}
