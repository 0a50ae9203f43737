/* Runs a DWARF location expression on nodes instead of numbers. */
#pragma once

#include "probesample/dwarf/info.h"
#include "probesample/expr/place.h"

struct expression_context {
	/* Each is the unknown node where it cannot be had. */
	const struct node *frame_base, *cfa;
	/* What to add to an address of the file. */
	const struct node *bias;
	/* Registers still hold what DW_OP_entry_value asks for. */
	bool is_real_entry;
	/* The one that the operations came from; NULL for a rule of the CFI. */
	Dwarf_Attribute *attribute;
};

/* What cannot be worked out is an unknown piece. */
struct place expression_place(const struct expression_context *context, const Dwarf_Op *ops,
			      size_t count);
