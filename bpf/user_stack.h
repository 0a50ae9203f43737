/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* A thread's user registers and stack, as user_stack.bpf.h copies them for the unwinder. */
#pragma once

#include "shared.h"

#define TASK_REGISTER_WORDS 36
#define USER_STACK_SIZE 32768
/* Below the stack pointer. It is copied too, as far as it is on the same page. */
#define RED_ZONE_SIZE 128

struct user_stack_copy {
	/* The struct pt_regs that was saved when the thread last entered the kernel. */
	__u64 registers[TASK_REGISTER_WORDS];
	/* The stack pointer's offset in `bytes`, and the end of the copy; 0 if there is no copy. */
	__u32 start, end;
	/* A page that was not in memory reads as zeroes. */
	__u8 bytes[USER_STACK_SIZE];
};
