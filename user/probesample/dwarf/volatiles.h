/* The volatile variables of a compilation unit, whose every access the compiler must keep. */
#pragma once

#include "probesample/dwarf/info.h"

/*
 * Whether one of the unit's globals or file-scope statics that are volatile starts at the address.
 */
bool unit_has_volatile_at(const struct elf_file *file, Dwarf_Die unit, uint64_t address);
