/* The variables and enumerators outside functions, as one function sees them. */
#pragma once

#include "probesample/dwarf/info.h"
#include "probesample/expr/place.h"

/* A variable, constant or enumerator. */
struct global {
	Dwarf_Die die, parent;
	/* If the name could as well mean another: both qualified names, as text. */
	const char *rival;
};

bool global_find(struct debug_info *info, Dwarf_Die function, const char *name,
		 struct global *found);
/* In any source file. `name` may end in @FILE. An external variable wins over static ones. */
bool global_find_anywhere(struct debug_info *info, const char *name, struct global *found);
/*
 * Where user code finds an external variable. `described` is where the DWARF has it, and `bias` is
 * the file's load bias. An executable that refers to a library's variable has a copy of it, which
 * the library then reaches through its GOT, and its own goes unused.
 */
struct place global_external_place(const struct debug_info *info, Dwarf_Die *variable,
				   const struct place *described, const struct node *bias);
