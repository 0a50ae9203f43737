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
};

/* `ranges` are the parts of `function` that belong to the copy, which starts at `start`. */
enum count_caveat loops_find_caveat(const struct function *function, uint64_t start,
				    const struct address_range *ranges, size_t range_count);
