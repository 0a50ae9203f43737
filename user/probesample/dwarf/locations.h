/* Where the variable of a DIE is, at one point in the code. */
#pragma once

#include "probesample/dwarf/expression.h"
#include "probesample/expr/scope.h"

struct locator {
	struct expression_context context;
	uint64_t address;
	/* Then what lies above the frame base is the caller's, and needs no prologue. */
	bool has_cfa_as_base;
};

/* `registers` is NULL, except to describe a function's entry as it is after the prologue. */
struct locator locator_at(const struct code_point *point, const struct node *const *registers);
/* Sets `*is_premature`, and gives no place, if the prologue has yet to fill the location. */
struct variable locator_describe(const struct locator *locator, Dwarf_Die *die, bool wants_earliest,
				 bool *is_premature);
bool place_is_in_frame(const struct place *place);
/* The child of `parent` that is an instance of `origin`. */
bool die_find_copy(Dwarf_Die *parent, Dwarf_Die *origin, Dwarf_Die *copy);
