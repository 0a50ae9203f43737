/* Unwinds a copy of a user stack through .eh_frame: distributions build without frame pointers. */
#pragma once

#include "expr/registers.h"
#include "symbols/processes.h"

#ifdef __x86_64__
#define UNWIND_PERF_REGISTERS UINT64_C(0xff01ff)
#else
#define UNWIND_PERF_REGISTERS UINT64_C(0x1ffffffff)
#endif

struct user_stack {
	/* As perf samples those in UNWIND_PERF_REGISTERS. */
	const uint64_t *registers;
	/* The memory from the stack pointer up. */
	const char *bytes;
	size_t size;
};

/*
 * Returns the number of frames. It never guesses: where the copy or the rules run out, it stops
 * and leaves `*is_whole` false.
 */
size_t unwind_user_stack(const struct process *process, const struct user_stack *stack,
			 struct frame *frames, size_t capacity, bool *is_whole);
