/* The inlined functions and source lines at an address. The texts belong to the DWARF. */
#pragma once

#include "dwarf/info.h"
#include "symbols/frame.h"

/* Each fills in up to MAX_SOURCE_LEVELS. The last has no name: that is its symbol's. */
size_t levels_at_point(const struct code_point *point, struct source_level *levels);
/* 0 if the DWARF does not describe the address. */
size_t levels_at_address(struct debug_info *info, uint64_t address, struct source_level *levels);
