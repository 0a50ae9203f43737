/* The caller tree of `report`, from the probed function outwards. */
#pragma once

#include "probesample/replay/profile.h"

/*
 * Adds `callers`, the tree's nodes in preorder, each with its `depth`: a nested tree would be
 * too deep for JSON readers. Branches with less than 1% of `weight` are left out.
 */
void describe_callers(struct report *parent, const struct profile *profile,
		      const stack_counts *stacks, uint64_t weight);
/* Adds `part` as a percentage of `whole`, in text output only. */
void describe_share(struct report *row, const char *label, uint64_t part, uint64_t whole);
