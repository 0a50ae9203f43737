/* Rules out the units that cannot mention a name, many times faster than reading their entries. */
#pragma once

#include "probesample/dwarf/info.h"

#define MAX_STRING_OFFSETS 8

struct unit_prefilter {
	const struct debug_info *info;
	/* NULL if no unit can be ruled out. */
	const char *name;
	/* Where .debug_str has it: the linker also merges a string with the tail of another. */
	uint32_t offsets[MAX_STRING_OFFSETS];
	size_t count;
};

/* `name` may be NULL. */
struct unit_prefilter prefilter_for(const struct debug_info *info, const char *name);
bool prefilter_passes(const struct unit_prefilter *prefilter, size_t unit);
