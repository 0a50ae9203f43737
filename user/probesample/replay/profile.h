/* Sample counts by group and stack. Memory grows with distinct stacks, not with samples. */
#pragma once

#include "lib/output/report.h"
#include "probesample/replay/merged_calls.h"
#include "probesample/replay/selection.h"

struct stack_count {
	const struct recorded_stack *stack;
	/* Without --weight, the two are equal. */
	uint64_t count, weight;
};

typedef VECTOR(struct stack_count) stack_counts;

struct group {
	/* The group's --by value, as report fields and as a label. Both are NULL without --by. */
	struct report *key;
	char *label;
	uint64_t samples, weight;
	/* Heaviest first, after profile_merge(). */
	stack_counts stacks;
	struct merged_calls calls;
};

struct profile {
	const struct contents *contents;
	/* "site", "process", "thread", an expression, or NULL. */
	const char *by;
	/* The expression of --weight, or NULL. */
	const char *weighted_by;
	/* With --calls and no --weight: the stacks are the paths of the trees, weighted by time. */
	bool shows_call_time;
	/* Stacks that differ only in their source lines are kept apart. */
	bool has_lines;
	/* Largest first. */
	VECTOR(struct group) groups;
	uint64_t samples, weight, first_time, last_time;
	/* Samples whose weight was unknown or negative, and was taken as 0. */
	uint64_t unweighted;
	bool weight_is_time;
	/* Of all groups. */
	struct merged_calls calls;
};

/* `by`, `weighted_by`, `shows_call_time` and `has_lines` are set by the caller. */
int profile_count(struct profile *profile, struct selection *selection);
/* Merges stacks that would print identically, and sorts them, heaviest first. */
void profile_merge(const struct profile *profile, stack_counts *stacks);
/* The merged stacks of all groups. The caller frees them. */
stack_counts profile_all_stacks(const struct profile *profile);
/* Adds `weight`, with --weight only. */
void profile_report_weight(const struct profile *profile, struct report *parent, const char *label,
			   uint64_t weight);
void profile_free(struct profile *profile);
