/* Watches each loop's counters for symptoms, and has a deep look taken where one shows. */
#pragma once

#include "epollcount/diagnose/workers.h"

struct diagnosis {
	struct row_table *table;
	const struct preexisting *preexisting;
	struct loop_context context;
	struct worker_groups groups;
	/* One at a time. It has no loops when there is none. */
	struct capture capture;
	bool captures_for_herd;
	uint64_t window_start;
};

void diagnosis_start(struct diagnosis *diagnosis, struct row_table *table,
		     const struct preexisting *preexisting);
void diagnosis_add_delta(struct diagnosis *diagnosis, struct row_tracker *tracker,
			 const struct totals *delta);
void diagnosis_forget(struct diagnosis *diagnosis, struct row_tracker *tracker);

/* At every poll. */
void diagnosis_tick(struct diagnosis *diagnosis, uint64_t now);
/* Just after an update of the ledger. It does nothing until a window is over. */
void diagnosis_end_window(struct diagnosis *diagnosis, uint64_t now);
/* Just before a report. */
void diagnosis_conclude(struct diagnosis *diagnosis, uint64_t now, bool is_final);
void diagnosis_free(struct diagnosis *diagnosis);
