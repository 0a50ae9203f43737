/*
 * A kernel function that makes an indirect tail call has exits that cannot be known. But its calls
 * can be found, and a kprobe on the instruction after each sees those return, with no slots.
 */
#pragma once

#include "probesample/code/code.h"
#include "probesample/sites/sites.h"

/* Adds those places to the exits of each site that has a kretprobe, within these limits. */
void callers_find(struct code *kernel, struct sites *sites, size_t most_exits,
		  size_t most_exits_in_all);
