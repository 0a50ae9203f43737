/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The tracepoint backend: runs for every system call, and picks the epoll waits. */
#pragma once

#include "epollcount/calls.bpf.h"

/* Set by user space once the kernel has skipped leave_syscall(). */
bool has_skipped_exits;

/* This and on_syscall_exit() are not inlined, so that other calls save and restore fewer registers.
 */
static __noinline int on_syscall_entry(const struct pt_regs *regs, long number)
{
	struct task_struct *current;
	enum epoll_call call;
	bool is_32bit;

	current = current_typed_task();
	is_32bit = current_syscall_is_32bit(current);
	call = epoll_call_of((__u32)number, is_32bit);
	if (call != CALL_KINDS)
		on_entry(current, regs, call, is_32bit, false);
	return 0;
}

/* A raw tracepoint, because syscalls:* skip 32-bit calls: see trace_get_syscall_nr(). */
SEC("raw_tp/sys_enter")
int BPF_PROG(enter_syscall, const struct pt_regs *regs, long number)
{
	if (epoll_call_in_any_abi((__u32)number))
		on_syscall_entry(regs, number);
	return 0;
}

/*
 * From Linux 7.2, tracepoint programs are preemptible, so __bpf_trace_run() can skip
 * leave_syscall(). A thread that is marked as waiting may therefore be returning from a later call.
 */
static __noinline int on_syscall_exit(const struct pt_regs *regs, long result)
{
	struct thread *thread = find_thread(bpf_get_current_task());
	bool seems_to_wait = thread && thread->state == THREAD_IS_WAITING, is_32bit = false;
	/*
	 * A call that seccomp denies fires sys_exit but not sys_enter: see syscall_trace_enter().
	 * Nor did we see a preexisting wait enter, but that can fail only with EINTR or EFAULT.
	 */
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
			make_idle(thread, NO_TIMEOUT);
		return 0;
	}
	if (!seems_to_wait && may_be_denied)
		thread = on_entry(current, regs, call, is_32bit, true);
	return on_exit(thread, result);
}

/* Without typed pointers, reading the call's number costs more than looking for the thread. */
SEC("raw_tp/sys_exit")
int BPF_PROG(leave_syscall, const struct pt_regs *regs, long result)
{
	if (!has_typed_pointers() ||
	    epoll_call_in_any_abi(current_syscall_number(current_typed_task(), regs)) ||
	    has_skipped_exits)
		on_syscall_exit(regs, result);
	return 0;
}
