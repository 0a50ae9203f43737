/* The types and constant values of DIEs, in the form that expressions use. */
#pragma once

#include "probesample/dwarf/info.h"
#include "probesample/expr/type.h"

const struct type *type_from_die(Dwarf_Die die);
/* DW_AT_type: the type of a variable or member, or a function's return type. */
const struct type *type_of_die(Dwarf_Die *die);
/* DW_AT_const_value, sign-extended if its form is signed. */
bool die_constant(Dwarf_Die *die, uint64_t *value);
