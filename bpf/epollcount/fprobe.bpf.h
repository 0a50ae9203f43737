/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The fprobe backend: one kprobe.multi link for entries, and one for returns. */
#pragma once

#include "epollcount/calls.bpf.h"

/*
 * One link attaches this to every epoll entry point, and the cookie says which one fired. A
 * kprobe.multi program cannot be preempted, so this one also handles task exits and renames, whose
 * tracepoint programs can be skipped from Linux 7.2.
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

	/*
	 * Forces the load here. Otherwise clang keeps a pointer into the context for later, which
	 * Linux 6.18's verifier rejects: see __check_ptr_off_reg().
	 */
	OPAQUE(result);
	return on_exit(find_thread(bpf_get_current_task()), result);
}
