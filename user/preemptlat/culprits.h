/* Aggregates latency events: the longest ones, and the totals by site, by cause and by stack. */
#pragma once

#include "lib/base/table.h"
#include "preemptlat/latency_event.h"

#define MAX_WORST 100
/* Past these, further sites and stacks are added up under one name. */
#define MAX_SITES 2000
#define MAX_STACKS 20000
#define OTHER_CODE "[other]"

struct event_totals {
	uint64_t count, total_ns, max_ns;
};

/* A site: the events with the same kind, cause and blamed function. */
struct culprit {
	struct event_totals totals;
	struct latency_event worst;
	size_t rank_by_max, rank_by_total;
};

struct culprits {
	/* Longest first. */
	VECTOR(struct latency_event) worst;
	struct table sites, stacks;
	/* Only folded output and the HTML page need every stack. */
	bool keeps_stacks;
	struct event_totals by_cause[CAUSES];
};

typedef VECTOR(struct culprit *) culprit_list;

void culprits_add(struct culprits *culprits, const struct latency_event *event);
/* Also sets both ranks. The caller frees the list. */
culprit_list culprits_ranked(const struct culprits *culprits, bool by_total);
/* Adds `stacks`, each with its `weight` in nanoseconds; the task and kind are outermost. */
void culprits_report_stacks(struct report *parent, const struct culprits *culprits);
void culprits_clear(struct culprits *culprits);
