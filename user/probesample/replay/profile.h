/* Sample counts by group and stack. Memory grows with distinct stacks, not with samples. */
#pragma once

#include "lib/output/report.h"
#include "probesample/replay/selection.h"

struct stack_count {
	const struct recorded_stack *stack;
	uint64_t count;
};

typedef VECTOR(struct stack_count) stack_counts;

struct group {
	/* The group's --by value, as report fields and as a label. Both are NULL without --by. */
	struct report *key;
	char *label;
	uint64_t samples;
	/* Most common first, after profile_merge(). */
	stack_counts stacks;
};

struct profile {
	const struct contents *contents;
	/* "site", "process", "thread", an expression, or NULL. */
	const char *by;
	/* Stacks that differ only in their source lines are kept apart. */
	bool has_lines;
	/* Largest first. */
	VECTOR(struct group) groups;
	uint64_t samples, first_time, last_time;
};

/* `by` and `has_lines` are set by the caller. */
int profile_count(struct profile *profile, struct selection *selection);
/* Merges stacks that would print identically, and sorts them, most common first. */
void profile_merge(const struct profile *profile, stack_counts *stacks);
/* The merged stacks of all groups. The caller frees them. */
stack_counts profile_all_stacks(const struct profile *profile);
void profile_free(struct profile *profile);
