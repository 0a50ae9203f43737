/*
 * Repairs the state that skipped BPF programs leave behind. A skipped entry makes a wait look like
 * a stall, and a skipped exit makes work look like waiting. So whenever the kernel has skipped
 * any, each thread's recorded state is compared with its real one.
 */
#pragma once

#include "epollcount/backends/backend.h"
#include "epollcount/counters/row_table.h"
#include "epollcount/inspect/task_state.h"

struct reconciler {
	const struct backend *backend;
	struct row_table *rows;
	struct inspector *inspector;
	/* As of the last comparison. */
	struct skipped_runs skipped;
	/* Comparisons go on until after `settled_at`, by when the last skip has had its effect. */
	uint64_t compared_at, settled_at, next_at;
};

/* Unless `at_once`, it pauses between comparisons, in proportion to the number of threads. */
void reconciler_run(struct reconciler *reconciler, bool at_once);
/* At the end of the run: the exits that were missed, with no later call to show it. */
uint64_t reconciler_count_missed_exits(const struct reconciler *reconciler);
