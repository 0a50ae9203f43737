/* epollcount's parsed command-line options. */
#pragma once

#include "lib/run/options.h"

struct finding_kind;

struct epollcount_options {
	const char *backend, *by, *format, *html_path, *fail_on;
	uint64_t stall_ns;
	bool count_only, histograms, top, events, fail_on_finding, no_diagnosis;
};

/* Constant once epollcount_options_resolve() has run. */
extern const struct epollcount_options *const epollcount_options;
extern const struct cli_command epollcount_cli;

/* Fills in defaults, and rejects conflicting options. */
int epollcount_options_resolve(const struct common_options *common);
bool is_grouped_by(const char *what);
bool is_formatted_as(const char *format);
/* Whether a finding of that kind makes the run fail. */
bool is_fatal_kind(const struct finding_kind *kind);
