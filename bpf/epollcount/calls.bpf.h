/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What every backend does at the entry and exit of a wait, and at the exit or rename of a task. */
#pragma once

#include "epollcount/preexisting.bpf.h"

static __always_inline __u64 process_detail(struct task_struct *task)
{
	return id_detail(task_pid(task), (__u32)BPF_CORE_READ(task, tgid));
}

static __always_inline void count_call(struct row *row, __u64 call)
{
	OPAQUE(call);
	if (row && call < CALL_KINDS)
		add(&row->calls[call], 1);
}

/*
 * Gives the current thread a slot and returns it. If a table is full, returns 0 and records the
 * loss; the call is then counted here, in the process's row if there is one.
 */
__noinline __u32 add_current_thread(__u32 call)
{
	__u32 process = find_or_add_row(process_detail(current_task()), ROW_PROCESS, 0, 0);
	__u32 slot = process ? add_thread(bpf_get_current_task(), process) : 0;

	if (!process) {
		count_loss(LOSS_NO_ROOM_FOR_CALL);
	} else if (!slot) {
		count_call(row_at(process), call);
		count_loss(LOSS_NO_ROOM_FOR_RESULT);
	}
	return slot;
}

/*
 * The thread is about to wait in another loop. If it was the one that ran its present loop, that
 * loop's stretch goes on as a nested one. A loop that has never blocked is left out: it is a
 * library's, which the application polls from its own.
 */
__noinline int enter_other_loop(__u32 thread_slot, __s32 epfd, __u64 now)
{
	struct thread *thread = thread_at(thread_slot);
	const struct measures *measured = thread ? measures_at(thread->loop) : NULL;
	struct row *loop, *outer;

	if (!measured)
		return 0;
	loop = row_at(thread->loop);
	outer = thread->outer ? row_at(thread->outer) : NULL;
	thread->left_epfd = thread->epfd;
	if (!loop || thread->state != THREAD_IS_BUSY || loop->waiters ||
	    loop->left_thread != thread_slot)
		return 0;
	if (outer && outer->nested_ns && (__s32)outer->key.detail == epfd)
		return 0;
	if (!loop->had_preexisting_wait && !measured->counters[COUNTER_UNLIMITED] &&
	    !measured->counters[COUNTER_FIRST_TIME + TIME_ASKED])
		return 0;
	forget_outer_loop(thread);
	thread->outer = thread->loop;
	loop->nested_ns = now;
	return 0;
}

static __always_inline void choose_loop(struct thread *thread, __s32 epfd)
{
	__u32 slot =
		epfd < 0 ? thread->process : find_or_add_row(epfd, ROW_LOOP, thread->process, 0);

	if (!slot)
		count_loss(LOSS_NO_ROOM_FOR_DETAIL);
	thread->loop = slot ?: thread->process;
	thread->epfd = slot ? epfd : -1;
}

static __always_inline void count_in_group(struct thread *thread, enum epoll_call call)
{
	__u64 detail = settings.grouping == ROW_CGROUP
			       ? current_cgroup_id()
			       : id_detail(thread->tid, (__u32)bpf_get_current_pid_tgid());

	if (!thread->group || detail != thread->group_detail)
		thread->group = find_or_add_row(detail, settings.grouping, thread->process, 0);
	thread->group_detail = detail;
	if (thread->group)
		count_call(row_at(thread->group), call);
	else
		count_loss(LOSS_NO_ROOM_FOR_DETAIL);
}

static __always_inline void make_idle(struct thread *thread, __u64 stall_ns)
{
	if (thread->state == THREAD_IS_WAITING)
		count_loss(LOSS_MISSED_EXIT);
	end_thread_stretch(thread, bpf_ktime_get_ns(), true, stall_ns);
	thread->state = THREAD_IS_IDLE;
	forget_outer_loop(thread);
}

/*
 * Counts a call and starts its wait. Returns NULL if the thread is not watched or has no slot.
 * `on_exit` means that the caller is the sys_exit hook, for a call that had no sys_enter.
 */
static __always_inline struct thread *on_entry(struct task_struct *current,
					       const struct pt_regs *regs, enum epoll_call call,
					       bool is_32bit, bool on_exit)
{
	struct syscall_arguments arguments = { { -1 } };
	struct thread *thread = find_thread(bpf_get_current_task());
	struct row *loop;
	__u64 now = 0;
	__u32 slot;

	if (!target_is_still_current(thread != NULL)) {
		if (settings.measures && thread && target_state.live)
			make_idle(thread, NO_TIMEOUT);
		return NULL;
	}
	if (!thread) {
		slot = add_current_thread(call);
		thread = thread_at(slot);
		if (!slot || !thread)
			return NULL;
	}
	if (settings.has_loops)
		arguments = current_syscall_arguments(current, regs, is_32bit, on_exit);
	if (settings.measures) {
		now = bpf_ktime_get_ns();
		if (thread->state == THREAD_IS_WAITING)
			count_loss(LOSS_MISSED_EXIT);
		if (is_in_preexisting_wait(thread))
			end_preexisting_wait(thread->task, thread->loop, now);
		end_thread_stretch(thread, now, (__s32)arguments.at[0] != thread->epfd,
				   settings.short_stall_ns);
		if (settings.diagnoses && (__s32)arguments.at[0] != thread->epfd)
			enter_other_loop(thread->slot, (__s32)arguments.at[0], now);
	}
	if (settings.has_loops && (__s32)arguments.at[0] != thread->epfd)
		choose_loop(thread, (__s32)arguments.at[0]);
	loop = row_at(thread->loop);
	count_call(loop, call);
	if (settings.grouping)
		count_in_group(thread, call);
	if (settings.measures && loop) {
		thread->call = call;
		thread->events = arguments.at[1];
		thread->max_events = (__s32)arguments.at[2];
		thread->timeout = arguments.at[3];
		begin_wait(thread, loop, now);
	}
	return thread;
}

static __always_inline int on_exit(struct thread *thread, long result)
{
	if (thread && thread->state == THREAD_IS_WAITING)
		end_wait(thread, result);
	else if (thread && thread->state == THREAD_IS_BUSY)
		drop_busy_stretch(thread);
	return 0;
}

static __always_inline int on_rename(struct task_struct *task, const char *comm)
{
	const struct thread *thread = find_thread((__u64)task);
	struct row *row = NULL;

	if (BPF_CORE_READ(task, pid) == BPF_CORE_READ(task, tgid))
		row = find_row(process_detail(task), ROW_PROCESS, 0);
	if (row)
		bpf_probe_read_kernel_str(row->comm, sizeof(row->comm), comm);
	row = settings.grouping == ROW_THREAD && thread ? row_at(thread->group) : NULL;
	if (row)
		bpf_probe_read_kernel_str(row->comm, sizeof(row->comm), comm);
	return 0;
}

static __always_inline int on_task_exit(struct task_struct *task)
{
	struct thread *thread = find_thread((__u64)task);

	if (thread) {
		if (settings.measures && is_in_preexisting_wait(thread))
			end_preexisting_wait(thread->task, thread->loop, bpf_ktime_get_ns());
		if (settings.measures)
			make_idle(thread, settings.stall_ns * STALLS_PER_SHUTDOWN);
		if (settings.grouping == ROW_THREAD && thread->group)
			end_row(row_at(thread->group));
		remove_thread(thread);
	}
	if (!BPF_CORE_READ(task, signal, live.counter))
		end_row(find_row(process_detail(task), ROW_PROCESS, 0));
	return 0;
}
