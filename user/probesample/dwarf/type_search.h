/* Finds a type by its name, for casts and sizeof. */
#pragma once

#include "probesample/dwarf/info.h"
#include "probesample/expr/type.h"

/*
 * In one unit, or with NULL in all. `name` is as in C, as "struct stat" or "pid_t", and may lack
 * its keyword or namespaces. Gives NULL if there is none, and &type_ambiguous if their sizes
 * differ.
 */
const struct type *type_search(struct debug_info *info, Dwarf_Die *unit, const char *name);
