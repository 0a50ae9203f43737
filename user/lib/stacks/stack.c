/* Trims stacks, and describes why one is missing or incomplete. */
#include "lib/stacks/stack.h"

#include <string.h>

const char *stack_problem_text(enum stack_problem problem)
{
	static const char *const texts[STACK_PROBLEMS] = {
		[STACK_NOT_SAMPLED] = "no sample was taken in time",
		[STACK_RATE_LIMITED] = "the limit on stacks per second was reached",
		[STACK_THREAD_RAN] = "the thread ran while its stack was being read",
		[STACK_MEMORY_UNREADABLE] = "the thread's memory could not be read",
		[STACK_MMAP_LOCKED] =
			"reading the process would have had to wait for its mmap lock",
		[STACK_NO_PERF_EVENT] = "a perf event to sample the running thread was refused",
		[STACK_NO_KERNEL_FRAMES] = "the kernel gave no call chain",
		[STACK_32BIT_TASK] = "32-bit tasks are not unwound",
		[STACK_UNKNOWN_MAPPING] = "an address is in no known mapping",
		[STACK_NO_UNWIND_RULE] = "a function has no usable unwind rule",
		[STACK_NO_FRAME_POINTER] = "a function keeps no frame pointer",
		[STACK_COPY_TOO_SMALL] = "the stack is larger than the part that was copied",
		[STACK_TOO_DEEP] = "the stack has too many frames",
		[STACK_MEMORY_GONE] = "the process had exited or called exec",
		[STACK_RETURN_HOOKED] = "a hook on a return has replaced a return address",
	};

	return texts[problem];
}

void stack_drop_frames(struct stack *stack, size_t count)
{
	stack->count -= count;
	stack->kernel_count -= count < stack->kernel_count ? count : stack->kernel_count;
	memmove(stack->frames, stack->frames + count, stack->count * sizeof(stack->frames[0]));
}
