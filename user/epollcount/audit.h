/*
 * Undoes what skipped programs would make us believe. A skipped entry makes a wait look like a
 * stall, and a skipped exit makes work look like waiting. So whenever the kernel has skipped
 * any, each thread's recorded state is compared with its real one.
 */
#pragma once

#include "epollcount/hooks.h"
#include "epollcount/ledger.h"

struct audit {
	/* As of the last comparison. */
	struct skipped_runs skipped;
	/* Comparisons go on past `settled_at`, when the last skip is sure to show. */
	uint64_t compared_at, settled_at, next_at;
};

/* Unless `at_once`, it pauses in proportion to the number of threads. */
void audit_run(struct audit *audit, struct ledger *ledger, bool at_once);
/* At the end of the run: the exits that were missed, with no later call to show it. */
uint64_t audit_count_missed_exits(const struct ledger *ledger);
