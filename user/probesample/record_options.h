/* The parsed options of `probesample record`. */
#pragma once

#include "probesample/calls/options.h"
#include "probesample/sites/sites.h"

struct record_options {
	struct site_request sites;
	struct call_options calls;
	const char *arguments, *filter, *count_by, *histogram, *sum;
	const char *counting, *path, *user_filter, *pin_directory, *max_overhead, *call_graph;
	uint64_t every, max_rate, stack_size, max_size, interval_ns, top;
	/* Per CPU; 0 means the default. */
	uint64_t buffer_size;
	bool at_return, uses_uretprobes, keeps_hot, patches_all, is_random, with_stacks, is_live;
	bool follows_frame_pointers, keeps_memory, omits_bpf_lines;
	/* --max-overhead as a fraction, or 0. */
	double overhead_limit;
};

/* Constant once record_options_resolve() has run. */
extern const struct record_options *const record_options;
extern const struct cli_command record_cli;

/* Fills in defaults, and rejects the combinations that are invalid whatever the sink. */
int record_options_resolve(void);
