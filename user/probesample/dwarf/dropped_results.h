/*
 * LLVM stops setting the result of a local function once no caller reads it, or once all have it as
 * a constant. Unlike gcc it keeps the function's name, and often its DWARF says nothing.
 */
#pragma once

#include "probesample/code/code.h"
#include "probesample/dwarf/info.h"

/* `point` is a function's entry. True if no caller of that can be shown to read its result. */
bool result_may_be_dropped(const struct code_point *point, struct code *code);
/* The same for a clone that no DWARF describes, whichever compiler made it. */
bool result_of_clone_may_be_dropped(struct code *code, uint64_t entry);
