#pragma once

#include "cli/options.h"
#include "probesample/plan.h"

struct record_options {
	struct plan_request request;
	const char *counting, *path, *user_filter, *pin_folder, *max_overhead, *call_graph;
	uint64_t every, max_rate, stack_size, max_size, interval_ns;
	/* Per CPU; 0 picks one. */
	uint64_t buffer_size;
	bool is_random, with_stacks, is_live;
	bool follows_frame_pointers, keeps_memory, omits_bpf_lines;
	/* --max-overhead as a fraction, or 0. */
	double overhead_limit;
};

extern struct record_options record_options;
extern const struct cli_command record_cli;

/* Refuses what does not go together. */
int record_options_settle(void);
