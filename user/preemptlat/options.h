/* preemptlat's parsed command-line options. */
#pragma once

#include "lib/run/options.h"
#include "preemptlat.h"

struct preemptlat_options {
	const char *engine, *kind, *format, *sort, *html_path;
	uint64_t threshold_ns, period_ns, priority;
	uint64_t linear_width_ns, fail_above_ns, stop_above_ns;
	uint64_t top;
	/* `victims` is also set by -p, -t, -c and --comm. */
	bool omits_user_stacks, top_is_given, events, per_cpu, victims, timestamps;
};

/* Constant once options_resolve() has run. */
extern const struct preemptlat_options *const preemptlat_options;
extern const struct cli_command preemptlat_cli;
extern const char *const kind_names[KINDS];

/* Fills in the defaults that depend on other options, and refuses what does not go together. */
int options_resolve(const struct common_options *common);
bool options_want_kind(enum latency_kind kind);
bool options_want_format(const char *format);
