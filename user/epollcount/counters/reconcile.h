/*
 * Repairs the state that skipped BPF programs leave behind. A skipped entry makes a wait look like
 * a stall, and a skipped exit makes work look like waiting. So whenever the kernel has skipped a
 * program, each thread's recorded state is compared with its real one.
 */
#pragma once

#include "epollcount/backends/backend.h"
#include "epollcount/counters/row_table.h"
#include "epollcount/inspect/task_state.h"

struct reconciler {
	const struct backend *backend;
	struct row_table *rows;
	struct inspector *inspector;
	/* The skip counts at the last check. */
	struct skipped_runs skipped;
	/*
	 * Comparisons repeat until one runs after `settled_at`, when the last skip is detectable.
	 */
	uint64_t compared_at, settled_at, next_at;
};

/* Unless `at_once`, comparisons are rate-limited in proportion to the number of threads. */
void reconciler_run(struct reconciler *reconciler, bool at_once);
/* At the end of the run: counts the missed exits that no later call by the thread has revealed. */
uint64_t reconciler_count_missed_exits(const struct reconciler *reconciler);
