/* Copies and trims stacks, and describes why one is missing or incomplete. */
#include "lib/stacks/stack.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/symbols/demangle.h"

#define LONGEST_NAME 1024

const char *stack_problem_text(enum stack_problem problem)
{
	static const char *const texts[STACK_PROBLEMS] = {
		[STACK_NOT_SAMPLED] = "no sample was taken in time",
		[STACK_RATE_LIMITED] = "the limit on stacks per second was reached",
		[STACK_THREAD_RAN] = "the thread ran while its stack was being read",
		[STACK_MEMORY_UNREADABLE] = "the thread's memory could not be read",
		[STACK_NO_PERF_EVENT] = "a perf event to sample the running thread was refused",
		[STACK_NO_KERNEL_FRAMES] = "the kernel gave no call chain",
		[STACK_32BIT_TASK] = "32-bit tasks are not unwound",
		[STACK_UNKNOWN_MAPPING] = "an address is in no known mapping",
		[STACK_NO_UNWIND_RULE] = "a function has no usable unwind rule",
		[STACK_NO_FRAME_POINTER] = "a function keeps no frame pointer",
		[STACK_COPY_TOO_SMALL] = "the stack is larger than the part that was copied",
		[STACK_TOO_DEEP] = "the stack has too many frames",
	};

	return texts[problem];
}

void stack_drop_frames(struct stack *stack, size_t count)
{
	stack->count -= count;
	stack->kernel_count -= count < stack->kernel_count ? count : stack->kernel_count;
	memmove(stack->frames, stack->frames + count, stack->count * sizeof(stack->frames[0]));
}

struct stack stack_copy(const struct stack *stack)
{
	struct frame *frames = xcalloc(stack->count, sizeof(*frames));

	for (size_t i = 0; i < stack->count; i++) {
		const struct frame *frame = &stack->frames[i];
		char readable[LONGEST_NAME];

		frames[i] = (struct frame){ .address = frame->address, .kind = frame->kind };
		if (frame->function)
			frames[i].function =
				xstrdup(demangle(frame->function, readable, sizeof(readable)));
	}
	return (struct stack){ frames, stack->count, stack->kernel_count, stack->problem,
			       .capacity = stack->count };
}

void stack_free_copy(struct stack *copy)
{
	for (size_t i = 0; i < copy->count; i++)
		free((char *)copy->frames[i].function);
	free(copy->frames);
	*copy = (struct stack){ 0 };
}
