/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The fentry backend: a pair of trampoline programs for each epoll system call. */
#pragma once

#include "epollcount/calls.bpf.h"

/*
 * Returns the system call's pt_regs argument, on kernels without bpf_task_pt_regs() (before Linux
 * 5.15). It uses a probe read because 5.10's BTF can have only a forward declaration of struct
 * pt_regs here, and btf_ctx_access() then rejects a direct load.
 */
static __always_inline const struct pt_regs *saved_registers(const void *context)
{
	const struct pt_regs *regs = NULL;

	if (settings.has_loops && !has_typed_pointers())
		bpf_probe_read_kernel(&regs, sizeof(void *), context);
	return regs;
}

/*
 * The programs attach to the system call entry points and not to do_epoll_wait(), which a call with
 * a bad signal mask or timespec never reaches. backends/fentry.c sets each attach target.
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
