/* A call stack with its frames named: what the stack service gives every tool. */
#pragma once

#include "lib/symbols/frame.h"

/* Why a stack is missing, or ends before its outermost frame. */
enum stack_problem {
	STACK_COMPLETE,
	STACK_NOT_SAMPLED,
	STACK_RATE_LIMITED,
	STACK_THREAD_RAN,
	STACK_MEMORY_UNREADABLE,
	STACK_MMAP_LOCKED,
	STACK_NO_PERF_EVENT,
	STACK_NO_KERNEL_FRAMES,
	STACK_32BIT_TASK,
	STACK_UNKNOWN_MAPPING,
	STACK_NO_UNWIND_RULE,
	STACK_NO_FRAME_POINTER,
	STACK_COPY_TOO_SMALL,
	STACK_TOO_DEEP,
	STACK_MEMORY_GONE,
	STACK_RETURN_HOOKED,
	STACK_PROBLEMS,
};

struct stack {
	/* The caller's array of `capacity` frames, innermost first: kernel, then user. */
	struct frame *frames;
	size_t count, kernel_count;
	enum stack_problem problem;
	/* The process that the user frames belong to, or NULL. */
	struct process *process;
	size_t capacity;
};

/* An empty stack in an array of frames. */
#define STACK_IN(array)                                                                            \
	((struct stack){ .frames = (array), .capacity = sizeof(array) / sizeof((array)[0]) })

/* The problem as a clause for a message; NULL for STACK_COMPLETE. */
const char *stack_problem_text(enum stack_problem problem);

/* Keeps the first problem, which is the innermost. */
static inline void stack_set_problem(struct stack *stack, enum stack_problem problem)
{
	stack->problem = stack->problem ?: problem;
}

/* Removes the innermost frames. */
void stack_drop_frames(struct stack *stack, size_t count);
