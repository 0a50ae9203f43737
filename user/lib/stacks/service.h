/*
 * The stack service: turns kernel call chains and copies of user stacks into named frames.
 *
 * It is the only reader of perf's sideband records, which tell it what code was where at the time
 * of a sample.
 *
 * A zeroed service is usable. Without stack_service_listen(), it reads the kernel's symbols on
 * first use, and knows a process's mappings as of the last processes_scan_once().
 */
#pragma once

#include "lib/perf/rings.h"
#include "lib/stacks/kernel_chain.h"
#include "lib/stacks/stack.h"
#include "lib/stacks/unwind.h"
#include "lib/symbols/bpf_lines.h"
#include "lib/symbols/kernel.h"

struct stack_service {
	/* A tool may add its own sample rings, which are read in time order with the sideband. */
	struct rings rings;
	/* The mask of enum sideband in use, and how many sideband records were lost. */
	unsigned int sideband;
	uint64_t lost_sideband;

	/* NULL until it is needed. */
	struct kernel_symbols *kernel;
	struct bpf_lines bpf_lines;
	struct processes processes;
	bool modules_are_current;
	uint64_t swept_at;
};

typedef int sample_handler(void *context, const struct perf_sample *sample);

/* Opens the sideband rings. `sideband` is a mask of enum sideband. */
int stack_service_listen(struct stack_service *service, unsigned int sideband);
/* Reads the kernel's symbols now, and fails as kernel_symbols_require_entries() does. Listen first,
 * to miss none. `variables` may be NULL. */
int stack_service_read_kernel(struct stack_service *service, struct kernel_variable *variables);
/* Applies pending sideband records. `handle` gets the tool's samples, if it has added rings. */
int stack_service_drain(struct stack_service *service, sample_handler *handle, void *context);
void stack_service_close(struct stack_service *service);

/* chain_restore_callers(), with the kernel's symbols as of `time`. */
void stack_service_restore_callers(struct stack_service *service, struct address_chain *chain,
				   const struct caller_hints *hints, uint64_t time);
/* Appends a kernel call chain, named as of `time` on the kernel's clock. */
void stack_add_kernel_frames(struct stack *stack, struct stack_service *service,
			     const uint64_t *addresses, size_t count, uint64_t time);
/* Unwinds a user stack of the process, and appends its frames. */
void stack_add_user_frames(struct stack *stack, struct stack_service *service, uint32_t pid,
			   const struct user_stack *user);
