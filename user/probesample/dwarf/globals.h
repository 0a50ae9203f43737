/* The variables and enumerators outside functions, as one function sees them. */
#pragma once

#include "probesample/dwarf/info.h"
#include "probesample/expr/place.h"

/* Finds the DIE of a variable, constant or enumerator, by a name that may be qualified. */
bool global_find(struct debug_info *info, Dwarf_Die function, const char *name, Dwarf_Die *found,
		 Dwarf_Die *parent);
/*
 * Where user code finds an external variable. `described` is where the DWARF has it, and `bias` is
 * the file's load bias. An executable that refers to a library's variable has a copy of it, which
 * the library then reaches through its GOT, and its own goes unused.
 */
struct place global_external_place(const struct debug_info *info, Dwarf_Die *variable,
				   const struct place *described, const struct node *bias);
