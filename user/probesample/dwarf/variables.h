#pragma once

#include "probesample/dwarf/info.h"
#include "probesample/expr/scope.h"

/*
 * The parameters and locals of the innermost function at that point, and where each is.
 * `is_clone`: the compiler may have changed how the function is called.
 */
struct scope scope_at(const struct code_point *point, bool is_clone);
