/* Aggregates latency events: the longest, and the totals by operation, site, cause and stack. */
#pragma once

#include "lib/base/table.h"
#include "preemptlat/latency_event.h"
#include "preemptlat/names.h"

#define MAX_WORST 100
/* Past these, further operations, sites and stacks are added up under OTHER_CODE. */
#define MAX_OPERATIONS 500
#define MAX_SITES 2000
#define MAX_STACKS 20000

struct event_totals {
	uint64_t count, total_ns, max_ns;
};

/* A site: the events with the same kind, cause and blamed function. */
struct culprit {
	struct event_totals totals;
	enum latency_kind kind;
	enum cause cause;
	const char *function;
	/* Of the longest event. */
	struct event_task task;
	struct event_stack stack;
	size_t rank_by_max, rank_by_total;
};

/* Its totals are of cases: events of both kinds that touch or overlap count as one. */
struct operation {
	const char *name;
	struct event_totals totals;
	/* The function that has cost most in it, or NULL. */
	const char *function;
	uint64_t function_ns;
	/* Its longest event; among those with a user stack, if any has one. */
	struct latency_event example;
	/* Its events were in tasks of more than one name. */
	bool has_several_tasks;
};

/* The key of `stacks`, which ends after the last of `names`. Its value is a struct stack_weight. */
struct stack_key {
	char comm[COMM_SIZE];
	uint32_t kind, cause;
	const char *operation, *names[LATENCY_MAX_FRAMES + 1];
};

struct stack_weight {
	/* The events' lengths, and their shares. */
	uint64_t ns, share_ns;
};

struct culprits {
	/* Longest first. */
	VECTOR(struct latency_event) worst;
	/* `functions` has the time of each function in each operation. */
	struct table operations, functions, sites, stacks;
	/* Only folded output and the HTML page need every stack. */
	bool keeps_stacks;
	struct event_totals by_cause[CAUSES];
	/* preemptlat's own events, which are in no operation. */
	struct event_totals own;
	/* The longest of the others; its `ns` is 0 if there is none. */
	struct latency_event longest_foreign;
	/* By CPU: the time of the events that are put down to the hypervisor or firmware. */
	struct table stolen;
};

typedef VECTOR(struct culprit *) culprit_list;
typedef VECTOR(struct operation *) operation_list;

void culprits_add(struct culprits *culprits, const struct latency_event *event);
/* Also sets both ranks. The caller frees the list. */
culprit_list culprits_ranked(const struct culprits *culprits, bool by_total);
/* By total time. The caller frees the list. */
operation_list culprits_ranked_operations(const struct culprits *culprits);
void culprits_clear(struct culprits *culprits);
