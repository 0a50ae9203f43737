/* The unit prefilter: rules out units that lack a name, much faster than parsing their DIEs. */
#pragma once

#include "probesample/dwarf/info.h"

#define MAX_STRING_OFFSETS 8

struct unit_prefilter {
	const struct debug_info *info;
	/* NULL if no unit can be ruled out. */
	const char *name;
	/*
	 * The name's offsets in .debug_str, including as the tail of a longer string: the linker
	 * merges those.
	 */
	uint32_t offsets[MAX_STRING_OFFSETS];
	size_t count;
};

/* If `name` is NULL, every unit passes. */
struct unit_prefilter prefilter_for(const struct debug_info *info, const char *name);
bool prefilter_passes(const struct unit_prefilter *prefilter, size_t unit);
