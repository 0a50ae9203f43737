/* Each victim's waits over an interval or a whole run, in bounded memory. */
#pragma once

#include "preemptlat/victims/wait.h"

/* Past this, the half with the shortest waits count only in the totals. */
#define MAX_VICTIM_ROWS 4096

struct victim_row {
	struct task_name name;
	struct wait_counts counts;
	uint64_t max_ns;
	/* The longest wait that was sent, or NULL. Use victim_row_worst(). */
	struct victim_wait *worst;
};

/* A zeroed one is empty. */
struct victim_rows {
	struct table by_key;
	/* Of all threads; and of those whose rows were dropped. */
	struct wait_counts total, dropped;
	uint64_t max_ns;
};

typedef VECTOR(struct victim_row *) victim_list;

uint64_t wait_counts_total(const struct wait_counts *counts);
/* `counts` is a delta, and `max_ns` the longest wait in it. */
void victim_rows_add_counts(struct victim_rows *rows, const struct victim *victim,
			    const struct wait_counts *counts, uint64_t max_ns);
void victim_rows_add_wait(struct victim_rows *rows, const struct victim_wait *wait);
/* Longest wait first. The caller frees the list. */
victim_list victim_rows_ranked(const struct victim_rows *rows);
/* NULL if the longest wait was under the threshold, or its record was lost. */
const struct victim_wait *victim_row_worst(const struct victim_row *row);
/* How many threads are still in their longest wait, which no count has yet. */
uint64_t victim_rows_still_waiting(const struct victim_rows *rows);
void victim_rows_clear(struct victim_rows *rows);
