/* Picks from a kernel stack the frames that matter, and the function to blame. */
#pragma once

#include "lib/stacks/stack.h"

/* A lock, clock, delay or copy routine, or a thunk: its caller is the one to blame. */
bool function_is_helper(const char *function);
/* Code that only leads into or out of the kernel. */
bool function_is_entry_stub(const char *function);
bool frame_matches(const struct frame *frame, const char *const *patterns);

/* Drops the frames between our BPF program and the code that fired its tracepoint. */
void drop_own_frames(struct stack *stack);
/* Drops the frames of the interrupt that took the stack; none if its entry is not recognised. */
void drop_interrupt(struct stack *stack);

/* NULL if that function has no name, or is an entry stub. */
const char *function_to_blame(const struct stack *stack);
/* Whether the stack shows softirqs being run by the task's own call, not by an interrupt's exit. */
bool stack_runs_own_softirq(const struct stack *stack);
/* Whether the stack is that of an interrupt which came in user code. */
bool stack_interrupted_user_code(const struct stack *stack);
