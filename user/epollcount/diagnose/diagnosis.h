/* Checks each loop's counters for symptoms, and starts an event capture where one shows. */
#pragma once

#include "epollcount/diagnose/workers.h"

struct diagnosis {
	struct row_table *table;
	const struct preexisting *preexisting;
	struct loop_context context;
	struct worker_groups groups;
	/* The only event capture. Its list of loops is empty when none is running. */
	struct capture capture;
	bool captures_for_herd;
	uint64_t window_start;
};

void diagnosis_start(struct diagnosis *diagnosis, struct row_table *table,
		     const struct preexisting *preexisting, struct unwinder *unwinder);
void diagnosis_add_delta(struct diagnosis *diagnosis, struct row_tracker *tracker,
			 const struct totals *delta);
void diagnosis_add_stall(struct diagnosis *diagnosis, const struct stall *stall);
void diagnosis_forget(struct diagnosis *diagnosis, struct row_tracker *tracker);

/* Call at every poll: finishes an event capture that is due. */
void diagnosis_tick(struct diagnosis *diagnosis, uint64_t now);
/* Call just after row_table_update(). Does nothing until WINDOW_NS has passed. */
void diagnosis_end_window(struct diagnosis *diagnosis, uint64_t now);
/* Call just before a report. */
void diagnosis_conclude(struct diagnosis *diagnosis, bool is_final);
void diagnosis_free(struct diagnosis *diagnosis);
