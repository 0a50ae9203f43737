/* The options of --calls, which `record` and `list` share. */
#pragma once

#include "probesample/attach/probes.h"

struct call_options {
	uint64_t depth, most_functions;
	const char *also;
};

/* Rows of an option table. */
// clang-format off
#define CALL_OPTIONS(options) \
	{ "calls", 0, "DEPTH", .number = &(options)->depth, .min = 1, .max = TREE_MAX_DEPTH, \
	  .help = "trace the calls beneath each sample, this deep; implies --return" }, \
	{ "also", 0, "GLOB,...", .text = &(options)->also, \
	  .help = "with --calls, also hook these functions from the start" }, \
	{ "max-functions", 0, "N", .number = &(options)->most_functions, .min = 1, .max = 50000, \
	  .help = "with --calls, hook at most N callees (default 2000, or 150)" }, \
	{ "attach", .text = &probes_attach_way, .choices = "session|multi|single", \
	  .help = "the best way of attaching probes that may be used" }
// clang-format on

struct call_graph;

int call_options_check(const struct call_options *options);
/* Makes the graph, for the best way of attaching that this host has. */
int call_options_make_graph(const struct call_options *options, struct call_graph *graph,
			    struct sites *sites, const struct target_options *target,
			    char *const *command);
