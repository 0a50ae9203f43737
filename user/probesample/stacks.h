/* Makes one named stack of a sample's site, kernel call chain, registers and stack memory. */
#pragma once

#include "probesample/plan.h"
#include "recording/writer.h"
#include "symbols/bpf_lines.h"
#include "symbols/kernel.h"

struct stack_namer {
	const struct plan *plan;
	/* NULL when a user function is probed. */
	struct kernel_symbols *kernel;
	struct bpf_lines bpf_lines;
	struct processes processes;
	/* By site: the kernel puts the caller into its frame pointer walk by itself. */
	bool *kernel_adds_caller;
	struct frame frames[RECORDING_MAX_FRAMES];
};

/* Adds to `attr` what the options for stacks need. */
void stacks_request(struct perf_event_attr *attr);
void stack_namer_start(struct stack_namer *namer, const struct plan *plan);

struct raw_stack {
	const struct perf_sample *record;
	size_t site;
	const uint64_t *chain;
	size_t chain_length;
	/* What follows the sample's raw data. */
	struct cursor memory;
};

/* Its frames are valid until the next call. */
struct sampled_stack stack_namer_name(struct stack_namer *namer, const struct raw_stack *raw);
void stack_namer_free(struct stack_namer *namer);
