/* Accumulates the table rows of the next report. */
#pragma once

#include "epollcount/counters/row_table.h"
#include "lib/host/cgroup.h"
#include "lib/output/metrics.h"

/* The limit for each table. Calls of further rows count in the total, and as lost. */
#define SUMMARY_MAX_ROWS 20000

struct summary {
	/* Keyed by a row tracker's serial, or by a cgroup's id. */
	struct table processes, groups;
	/* Each loop's times, keyed by its serial. */
	struct table loops;
	__u64 calls, calls_without_row, calls_without_group;
	/* The cgroup of -c, whose hierarchy --by cgroup uses; or else the root of cgroup v2. */
	struct cgroup hierarchy;
	/* From a cgroup's id to its path. */
	struct table cgroup_paths;
};

/* `watched` is the cgroup of -c, or zeroed. */
void summary_init(struct summary *summary, const struct cgroup *watched);
void summary_add(struct summary *summary, const struct row_tracker *tracker,
		 const struct totals *delta);
/* Refreshes the entry's comm from the row, since a task can be renamed after its last call. */
void summary_rename(struct summary *summary, const struct row_tracker *tracker);
/*
 * Adds `calls`, `processes` and the --by table to the report, busiest first, and resets the
 * summary. `metrics` may be NULL.
 */
void summary_report(struct summary *summary, struct report *report, struct metrics *metrics,
		    uint64_t interval_ns);
