/* The names of DIEs with their namespaces and classes. All are interned, and may be NULL. */
#pragma once

#include "probesample/dwarf/info.h"

/* The namespace, type or function that the DIE is declared in. False at the top of its unit. */
bool die_scope(Dwarf_Die *die, Dwarf_Die *scope);
const char *die_qualified_name(Dwarf_Die *die);
const char *die_linkage_name(Dwarf_Die *die);
/* What a stack calls the function, before demangling. */
const char *die_symbol_name(Dwarf_Die *function);
/* A C++ function's name and parameters, much as the demangler gives them. */
const char *die_signature(Dwarf_Die *function);
