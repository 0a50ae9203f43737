/* Reads a thread's Python frames from a running CPython, whose memory is untrusted input. */
#pragma once

#include "lib/base/vector.h"
#include "lib/python/layout.h"

#define MAX_PYTHON_FRAMES 256

struct python_frame {
	uint64_t code;
	/* In bytes into the bytecode. */
	int64_t instruction;
	/* An address in the native frame of the evaluator's call that runs it; 0 before 3.11. */
	uint64_t evaluator;
	/* Set by python_stack_describe(). */
	char *function, *file;
	uint32_t line;
};

/* Innermost first. A zeroed stack is empty. */
struct python_stack {
	VECTOR(struct python_frame) frames;
	bool is_too_deep;
};

/*
 * Walks the frames of the thread with that thread pointer. False if they made no sense, as they may
 * while the thread runs. A thread that runs no Python has no frames.
 */
bool python_stack_read(struct python_stack *stack, const struct python_layout *layout,
		       const struct memory_reader *memory, uint64_t thread_pointer);
/* Keeps the outer frames that both readings have. True if all is the same, to the instruction. */
bool python_stack_keep_common(struct python_stack *stack, const struct python_stack *other);
/* Reads the frames' names and lines. False if some cannot be read. */
bool python_stack_describe(struct python_stack *stack, const struct python_layout *layout,
			   const struct memory_reader *memory);
void python_stack_free(struct python_stack *stack);
