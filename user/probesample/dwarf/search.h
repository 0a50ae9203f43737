/* Finds every copy of a function in the DWARF, or the scopes that contain an address. */
#pragma once

#include "probesample/dwarf/info.h"

typedef void point_visitor(void *context, const struct code_point *point);

struct function_search {
	/* Called for each function DIE, with its entry address, or 0 if it has none. */
	bool (*is_wanted)(void *context, Dwarf_Die *function, uint64_t entry);
	/* Called at the entry of each copy of a wanted function, inlined or not. */
	point_visitor *visit;
	void *context;
	/*
	 * For the unit prefilter. If `name` is set, a wanted function must have that name, or be at
	 * one of the keys of `addresses`.
	 */
	const char *name;
	const struct table *addresses;
};

void search_functions(struct debug_info *info, const struct function_search *search);
bool search_address(struct debug_info *info, uint64_t address, struct code_point *point);
bool search_unit(struct debug_info *info, Dwarf_Die *unit, uint64_t address,
		 struct code_point *point);

/* The index of the innermost function in `point->scopes`. */
size_t point_function(const struct code_point *point);
/* Sets `is_start` and `is_out_of_line_entry`. */
void point_mark_entries(struct code_point *point);
