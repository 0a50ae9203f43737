/* Makes a sample's stack: the stack service's frames, corrected by what is known of the site. */
#pragma once

#include "lib/stacks/service.h"
#include "probesample/attach/kind.h"
#include "probesample/recording/format.h"

struct stack_builder {
	const struct plan *plan;
	const struct probe_kind *kind;
	struct stack_service *service;
	/* Per site: whether the kernel adds the caller to the user callchain, as at an entry. */
	bool *kernel_adds_caller;
	struct frame frames[RECORDING_MAX_FRAMES];
};

/* The parts of a perf sample that its stack is made of. */
struct raw_stack {
	const struct perf_sample *record;
	size_t site;
	/* For a sample at an exit: where the call is about to return to. Otherwise 0. */
	uint64_t return_address;
	/* For any other sample of a kprobe with -g. Otherwise zeros. */
	struct caller_hints hints;
	const uint64_t *chain;
	size_t chain_length;
	/* What follows the sample's raw data: its user registers and stack memory. */
	struct cursor memory;
};

/* Adds to `attr` the sample fields that -g and --call-graph need. */
void stacks_request(const struct plan *plan, struct perf_event_attr *attr);

/* The caller must have set `plan`, `kind` and `service`. */
void stack_builder_start(struct stack_builder *builder);
/* The frames are valid until the next call. */
struct stack stack_builder_build(struct stack_builder *builder, const struct raw_stack *raw);
void stack_builder_free(struct stack_builder *builder);
