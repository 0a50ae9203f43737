/* Samples counted by group and stack. Its size follows the number of those, not of samples. */
#pragma once

#include "lib/output/report.h"
#include "probesample/replay/selection.h"

struct stack_count {
	const struct recorded_stack *stack;
	uint64_t count;
};

typedef VECTOR(struct stack_count) stack_counts;

struct group {
	/* What its samples share, as members of an object, and in words. NULL without --by. */
	struct report *key;
	char *label;
	uint64_t samples;
	/* Commonest first. */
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
/* Makes stacks that read the same one, and sorts them. */
void profile_merge(const struct profile *profile, stack_counts *stacks);
/* The merged stacks of all groups. The caller frees them. */
stack_counts profile_all_stacks(const struct profile *profile);
void profile_free(struct profile *profile);
