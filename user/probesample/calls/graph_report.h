/* Reports the call graph: what `list --calls` shows, and the counts of `record --calls`. */
#pragma once

#include "lib/output/report.h"
#include "probesample/calls/trees.h"

/* Adds `callees`, nearest first. */
void report_callees(struct report *report, const struct call_graph *graph);
/* Adds `call_trace`. `skipped_hooks` is how often the kernel skipped one, in any task. */
void report_call_trace(struct report *report, const struct tree_writer *trees,
		       uint64_t skipped_hooks, uint64_t overhead_ns);
