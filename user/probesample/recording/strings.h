/* The strings and lists among a hit's values. */
#pragma once

#include "lib/output/report.h"

/*
 * The text or array in `room` bytes at `offset`, or an unknown value if that is not within `size`
 * bytes. Its `number` is set if it may have been cut short.
 */
struct report *string_report(struct report *parent, const uint64_t *values, size_t size,
			     uint64_t offset, size_t room);
/* The same as text, or NULL. The caller frees it. */
char *string_among_values(const uint64_t *values, size_t size, uint64_t offset, size_t room,
			  bool *may_be_cut);
