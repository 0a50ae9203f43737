/* Rules out the units that cannot mention a name, many times faster than reading their entries. */
#pragma once

#include "dwarf/info.h"

#define MAX_SPELLINGS 8

struct mentions {
	const struct debug_info *info;
	/* NULL if no unit can be ruled out. */
	const char *name;
	/* Where .debug_str has it: the linker also merges a string with the tail of another. */
	uint32_t offsets[MAX_SPELLINGS];
	size_t count;
};

/* `name` may be NULL. */
struct mentions mentions_of(const struct debug_info *info, const char *name);
bool mentions_may_be_in(const struct mentions *mentions, size_t unit);
