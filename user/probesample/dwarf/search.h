/* Finds the code of a function, or what is at an address. */
#pragma once

#include "probesample/dwarf/info.h"

typedef void point_visitor(void *context, const struct code_point *point);

struct function_search {
	/* Given each function of the source, and its address if it has one, or 0. */
	bool (*is_wanted)(void *context, Dwarf_Die *function, uint64_t entry);
	/* Given the start of each copy, inlined or not. */
	point_visitor *visit;
	void *context;
	/* If set, only functions of this name or at these addresses (the keys) can be wanted. */
	const char *name;
	const struct table *addresses;
};

void search_functions(struct debug_info *info, const struct function_search *search);
bool search_address(struct debug_info *info, uint64_t address, struct code_point *point);
bool search_unit(struct debug_info *info, Dwarf_Die *unit, uint64_t address,
		 struct code_point *point);

/* The innermost function's place among the point's scopes. */
size_t point_function(const struct code_point *point);
/* Sets `is_start` and `is_real_entry`. */
void point_mark_entries(struct code_point *point);
