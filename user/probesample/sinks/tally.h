/*
 * One interval's rows of --count-by, --sum and --hist. Keys that show alike share a row, although
 * their sites or their padding differ.
 */
#pragma once

#include "lib/stacks/service.h"
#include "probesample/sinks/sink.h"

struct tally_row {
	/* A list of the keys' values. */
	struct report *keys;
	bool is_cut_short;
	struct aggregate totals;
};

struct tally {
	const struct plan *plan;
	/* For sym(). */
	struct stack_service *service;
	struct table rows;
};

/* The index of the first key among the plan's values. */
static inline size_t tally_first_key(void)
{
	return record_options->sum ? AGGREGATED_SUMMAND + 1 : AGGREGATED_VALUE + 1;
}

/* The row for the keys among the sample's values. NULL if it would be one more than `limit`. */
struct tally_row *tally_find(struct tally *tally, const struct sample *sample,
			     const struct stack *stack, size_t limit);
/* Adds the rows to the report and to the metrics, and forgets them. */
void tally_report(struct tally *tally, const struct sampler *sampler, struct report *report);
void tally_clear(struct tally *tally);
