#pragma once

#include "cli/options.h"

struct epollcount_options {
	const char *backend, *by;
	uint64_t stall_ns;
	bool count_only, histograms, top, fail_on_finding, no_diagnosis;
};

extern struct epollcount_options epollcount_options;
extern const struct cli_command epollcount_cli;

/* Refuses what does not go together. */
int epollcount_options_settle(void);
bool is_grouped_by(const char *what);
