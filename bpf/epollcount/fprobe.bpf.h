/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The fprobe backend: one kprobe.multi link for entries, and one for returns. */
#pragma once

#include "epollcount/calls.bpf.h"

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
