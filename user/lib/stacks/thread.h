/* Copies the user stack of another process's thread, without stopping it. */
#pragma once

#include "lib/stacks/unwind.h"
#include "user_stack.h"

#define THREAD_COPY_SIZE (60 * 1024)

struct thread_copy {
	/* For stack_add_user_frames(). It points into this struct. */
	struct user_stack user;
	uint64_t registers[REGISTER_COUNT];
	char bytes[THREAD_COPY_SIZE];
};

/*
 * `saved_registers` is the thread's struct pt_regs. The caller must check afterwards that the
 * thread did not run during the copy.
 */
enum stack_problem thread_copy_off_cpu(struct thread_copy *copy, uint32_t tid,
				       const uint64_t *saved_registers);
/* For a copy that BPF has made. `registers` has room for REGISTER_COUNT. */
struct user_stack user_stack_of_copy(const struct user_stack_copy *copy, uint64_t *registers);
/* For bpf/user_stack.bpf.h's `copies_in_chunks`. */
bool user_stack_needs_chunks(void);
/* Copies a running thread's stack with a single perf sample, waiting up to 20 ms for it. */
enum stack_problem thread_copy_on_cpu(struct thread_copy *copy, uint32_t tid);
