#pragma once

#include "cli/options.h"
#include "preemptlat.h"

enum engine {
	ENGINE_TRACE,
	ENGINE_CANARY,
};

struct preemptlat_options {
	const char *engine, *kind, *format, *sort, *html_path;
	uint64_t threshold_ns, period_ns, priority;
	uint64_t linear_width_ns, fail_above_ns, stop_above_ns;
	uint64_t top;
	bool events, per_cpu;
};

extern struct preemptlat_options preemptlat_options;
extern const struct cli_command preemptlat_cli;
extern const char *const kind_names[KINDS];

/* Fills in the defaults that depend on other options, and refuses what does not go together. */
int options_settle(void);
bool options_want_kind(enum stall_kind kind);
bool options_want_format(const char *format);
