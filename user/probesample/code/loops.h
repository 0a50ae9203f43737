/* Tells when the start of a copy of a function does not run once for each call. */
#pragma once

#include "probesample/code/code.h"

enum count_caveat {
	COUNT_IS_OF_CALLS,
	/* The copy's own loop leads back to its start, which thus counts rounds. */
	COUNT_IS_OF_LOOP_HEAD,
	/* The copy is in its caller's loop, but its start was moved out of that loop. */
	COUNT_IS_OF_HOISTED,
	/* The site is a system call, and its probe comes after that. */
	COUNT_IS_OF_SYSTEM_CALL_RETURNS,
	/* It is in a loop, one round of which may stand for several of the source's. */
	COUNT_IS_OF_ROUNDS,
	/* Nothing shows that the optimiser has kept the start in step with the source. */
	COUNT_IS_OF_OPTIMISED_CODE,
	/* Another function has the same entry. */
	COUNT_IS_OF_SHARED_CODE,
};

/* `ranges` are the parts of `function` that belong to the copy, which starts at `start`. */
enum count_caveat loops_find_caveat(const struct function *function, uint64_t start,
				    const struct address_range *ranges, size_t range_count);
/*
 * For each instruction, whether a path leads to it from `from`. Paths end at `barrier`, which may
 * be NULL. The caller frees the result.
 */
bool *loops_reach(const struct function *function, const struct instruction *from,
		  const struct instruction *barrier);
/* The reverse: whether a path leads from each instruction to `to`. A switch may lead anywhere. */
bool *loops_lead_to(const struct function *function, const struct instruction *to,
		    const struct instruction *barrier);
/* Whether a path leads from the instruction back to itself. */
bool loops_hold(const struct function *function, const struct instruction *instruction);
