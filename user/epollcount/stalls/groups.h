/* The report's `stalls`: every stall of an interval, grouped by loop, cause and stack. */
#pragma once

#include "epollcount/stalls/stall.h"

struct stall_groups {
	VECTOR(struct stall_group *) all;
	/* Stalls that found no room for a new group. */
	uint64_t dropped;
};

/* Without `is_new`, these groups already have an earlier part of the stall. */
void stall_groups_add(struct stall_groups *groups, const struct stall *stall, bool is_new);
/* With `is_shown`, text has a table of the largest groups, if it adds to the findings. */
void stall_groups_report(struct stall_groups *groups, struct report *report, bool is_shown);
void stall_groups_clear(struct stall_groups *groups);
