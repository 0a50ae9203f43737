/* The variables that DWARF makes visible at a probe site. */
#pragma once

#include "probesample/dwarf/info.h"
#include "probesample/expr/scope.h"

/*
 * The parameters and locals of the innermost function at `point`, with their locations. `is_clone`:
 * the compiler may have changed the calling convention, as in .isra and .constprop. With
 * `is_inside`, the functions that it is inlined in give their variables too.
 */
struct scope scope_at(const struct code_point *point, bool is_clone, bool is_inside);
/* A global of any source file, as a scope's `find_global` gives it. `bias` is the file's. */
bool variable_in_any_unit(struct debug_info *info, const char *name, const struct node *bias,
			  struct variable *found);
