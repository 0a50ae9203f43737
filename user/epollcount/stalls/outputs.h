/* Sends each stall wherever the options ask: `stalls`, --events, folded stacks, --html and metrics.
 */
#pragma once

#include "epollcount/stalls/page.h"
#include "lib/run/run.h"

struct stall_outputs {
	struct run *run;
	/* Of the next report. */
	struct stall_groups groups;
	struct call_tree flame;
	struct stall_page page;
	/* The first failure to write an event. */
	int err;
};

/* Opens the page. */
int stall_outputs_open(struct stall_outputs *outputs, struct run *run);
void stall_outputs_add(struct stall_outputs *outputs, const struct stall *stall);
/* Adds the interval's stalls to the report, and its findings to the page. */
void stall_outputs_report(struct stall_outputs *outputs, struct report *report,
			  const struct findings *findings);
/* Call once the report's losses are known. Writes the page after the last report. */
int stall_outputs_end_interval(struct stall_outputs *outputs);
