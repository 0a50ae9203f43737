#pragma once

#include "probesample/dwarf/info.h"
#include "probesample/expr/type.h"

const struct type *type_from_die(Dwarf_Die die);
/* The type of a variable or member, or the result of a function. */
const struct type *type_of_die(Dwarf_Die *die);
/* DW_AT_const_value, extended as its form says. */
bool die_constant(Dwarf_Die *die, uint64_t *value);
