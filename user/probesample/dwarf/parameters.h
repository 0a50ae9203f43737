/* A function's parameters and result. */
#pragma once

#include "probesample/dwarf/locations.h"

/* Fills in an empty scope, for the innermost function at the point. */
void parameters_add(struct scope *scope, const struct code_point *point,
		    const struct locator *locator, bool is_clone);

/* Go lists its results among the parameters. */
static inline bool die_is_result(Dwarf_Die *parameter)
{
	return die_flag(parameter, DW_AT_variable_parameter) &&
	       die_language(parameter) == LANGUAGE_GO;
}
