/* The user stack of another process's thread, taken without stopping it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct thread_stack {
	/* Innermost first. Empty if it could not be had. */
	VECTOR(char *) names;
	bool is_cut_short;
};

/* Of a thread that is off its CPU, from its struct pt_regs. The caller checks that it stayed off.
 */
struct stack_copy *stack_copy_of_sleeper(uint32_t tid, const uint64_t *saved_registers);
/* Of one that runs, by a single perf sample. NULL if none came within 20 ms. */
struct stack_copy *stack_copy_of_runner(uint32_t tid);
/* Frees the copy, which may be NULL. */
struct thread_stack thread_stack_from(struct stack_copy *copy, uint32_t pid);
void thread_stack_free(struct thread_stack *stack);
