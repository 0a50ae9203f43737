// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Counts each epoll wait as it is entered, and measures it as it returns. */
#include "epollcount/measure.bpf.h"
#include "epollcount/registrations.bpf.h"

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

/* Returns the thread's slot. Without one, the call is counted here, as well as it can be. */
__noinline __u32 meet_thread(__u32 call)
{
	__u32 process = find_or_add_row(process_detail(current_task()), ROW_PROCESS, 0);
	__u32 slot = process ? add_thread(process) : 0;

	if (!process) {
		lose(LOSS_NO_ROOM_FOR_CALL);
	} else if (!slot) {
		count_call(row_at(process), call);
		lose(LOSS_NO_ROOM_FOR_RESULT);
	}
	return slot;
}

static __always_inline void choose_loop(struct thread *thread, __s32 epfd)
{
	__u32 slot = epfd < 0 ? thread->process : find_or_add_row(epfd, ROW_LOOP, thread->process);

	if (!slot)
		lose(LOSS_NO_ROOM_FOR_DETAIL);
	thread->loop = slot ?: thread->process;
	thread->epfd = slot ? epfd : -1;
}

static __always_inline void count_in_group(struct thread *thread, enum epoll_call call)
{
	__u64 detail = settings.grouping == ROW_CGROUP
			       ? current_cgroup_id()
			       : id_detail(thread->tid, (__u32)bpf_get_current_pid_tgid());

	if (!thread->group || detail != thread->group_detail)
		thread->group = find_or_add_row(detail, settings.grouping, thread->process);
	thread->group_detail = detail;
	if (thread->group)
		count_call(row_at(thread->group), call);
	else
		lose(LOSS_NO_ROOM_FOR_DETAIL);
}

static __always_inline void let_go(struct thread *thread, __u64 stall_ns)
{
	if (thread->state == THREAD_IS_WAITING)
		lose(LOSS_MISSED_EXIT);
	end_threads_stretch(thread, bpf_ktime_get_ns(), true, stall_ns);
	thread->state = THREAD_IS_IDLE;
}

/* Returns the thread if its call is counted. */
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
			let_go(thread, NO_TIMEOUT);
		return NULL;
	}
	if (!thread) {
		slot = meet_thread(call);
		thread = thread_at(slot);
		if (!slot || !thread)
			return NULL;
	}
	if (settings.has_loops)
		arguments = current_syscall_arguments(current, regs, is_32bit, on_exit);
	if (settings.measures) {
		now = bpf_ktime_get_ns();
		if (thread->state == THREAD_IS_WAITING)
			lose(LOSS_MISSED_EXIT);
		end_threads_stretch(thread, now, (__s32)arguments.at[0] != thread->epfd,
				    settings.stall_ns);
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
		if (settings.measures)
			let_go(thread, settings.stall_ns * STALLS_PER_SHUTDOWN);
		if (settings.grouping == ROW_THREAD && thread->group)
			end_row(row_at(thread->group));
		remove_thread(thread);
	}
	if (!BPF_CORE_READ(task, signal, live.counter))
		end_row(find_row(process_detail(task), ROW_PROCESS, 0));
	return 0;
}

/* Not by a plain load: where BTF has only declared struct pt_regs, as 5.10's, that is refused. */
static __always_inline const struct pt_regs *saved_registers(const void *context)
{
	const struct pt_regs *regs = NULL;

	if (settings.has_loops && !has_typed_pointers())
		bpf_probe_read_kernel(&regs, sizeof(void *), context);
	return regs;
}

/*
 * On the system calls' own entry points, since a bad signal mask or timespec returns before
 * do_epoll_wait(). The loader picks each target.
 */
#define TRAMPOLINES(name, call, is_32bit)                                                          \
	SEC("fentry")                                                                              \
	int enter_##name(void *context)                                                            \
	{                                                                                          \
		on_entry(settings.has_loops ? current_typed_task() : NULL,                         \
			 saved_registers(context), call, is_32bit, false);                         \
		return 0;                                                                          \
	}                                                                                          \
	SEC("fexit")                                                                               \
	int BPF_PROG(leave_##name, const struct pt_regs *regs, long result)                        \
	{                                                                                          \
		return on_exit(find_thread(bpf_get_current_task()), result);                       \
	}

TRAMPOLINES(wait, CALL_EPOLL_WAIT, false)
TRAMPOLINES(pwait, CALL_EPOLL_PWAIT, false)
TRAMPOLINES(pwait2, CALL_EPOLL_PWAIT2, false)
TRAMPOLINES(wait_32, CALL_EPOLL_WAIT, true)
TRAMPOLINES(pwait_32, CALL_EPOLL_PWAIT, true)
TRAMPOLINES(pwait2_32, CALL_EPOLL_PWAIT2, true)

/*
 * On the same functions, all in one link; a cookie tells which. This program cannot be preempted,
 * so it also stands in for the tracepoints of tasks.
 */
SEC("kprobe.multi")
int enter_fprobe(struct pt_regs *context)
{
	struct task_struct *task = (void *)context->FIRST_ARGUMENT_FIELD;
	__u64 cookie = bpf_get_attach_cookie(context);

	if (cookie == COOKIE_TASK_EXIT)
		return task == current_task() ? on_task_exit(task) : 0;
	if (cookie == COOKIE_RENAME)
		return on_rename(task, (const char *)context->SECOND_ARGUMENT_FIELD);
	on_entry(current_typed_task(), NULL, (enum epoll_call)(cookie >> 1), cookie & 1, false);
	return 0;
}

SEC("kretprobe.multi")
int leave_fprobe(struct pt_regs *context)
{
	long result = (long)context->RESULT_FIELD;

	/* Or clang keeps the field's address for later, which Linux 6.18's verifier refuses. */
	OPAQUE(result);
	return on_exit(find_thread(bpf_get_current_task()), result);
}

/* Raw, because the syscalls:* tracepoints skip 32-bit calls. */
SEC("raw_tp/sys_enter")
int BPF_PROG(enter_syscall, const struct pt_regs *regs, long number)
{
	struct task_struct *current;
	enum epoll_call call;
	bool is_32bit;

	if (!epoll_call_in_any_abi((__u32)number))
		return 0;
	current = current_typed_task();
	is_32bit = current_syscall_is_32bit(current);
	call = epoll_call_of((__u32)number, is_32bit);
	if (call != CALL_KINDS)
		on_entry(current, regs, call, is_32bit, false);
	return 0;
}

/*
 * From Linux 7.2 the kernel can skip this program. A thread that seems to wait may therefore be
 * leaving some later call, and only the number tells. Threads that have made no wait are spared it.
 */
SEC("raw_tp/sys_exit")
int BPF_PROG(leave_syscall, const struct pt_regs *regs, long result)
{
	struct thread *thread = find_thread(bpf_get_current_task());
	bool seems_to_wait = thread && thread->state == THREAD_IS_WAITING, is_32bit = false;
	/* A call that seccomp denies has no entry. A wait begun before us cannot fail like that. */
	bool may_be_denied = result < 0 && result != -EINTR && result != -EFAULT;
	enum epoll_call call = CALL_KINDS;
	struct task_struct *current;
	__u32 number;

	if (!thread && !may_be_denied)
		return 0;
	current = current_typed_task();
	number = current_syscall_number(current, regs);
	if (epoll_call_in_any_abi(number)) {
		is_32bit = current_syscall_is_32bit(current);
		call = epoll_call_of(number, is_32bit);
	}
	if (call == CALL_KINDS) {
		if (seems_to_wait)
			let_go(thread, NO_TIMEOUT);
		return 0;
	}
	if (!seems_to_wait && may_be_denied)
		thread = on_entry(current, regs, call, is_32bit, true);
	return on_exit(thread, result);
}

SEC("raw_tp/task_rename")
int BPF_PROG(follow_rename, struct task_struct *task, const char *comm)
{
	return on_rename(task, comm);
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(forget_thread, struct task_struct *task)
{
	return on_task_exit(task);
}

/*
 * From Linux 7.2 the kernel can skip forget_thread(), but never this, which runs with interrupts
 * off. So a new task inherits nothing from the last one with its address or its id.
 */
SEC("raw_tp/sched_wakeup_new")
int BPF_PROG(forget_predecessor, struct task_struct *task)
{
	struct thread *thread = find_thread((__u64)task);

	if (thread)
		remove_thread(thread);
	if (BPF_CORE_READ(task, pid) == BPF_CORE_READ(task, tgid))
		end_row(find_row(process_detail(task), ROW_PROCESS, 0));
	return 0;
}
