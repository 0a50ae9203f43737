/* Translates a DWARF location expression into expression nodes, to be evaluated at probe time. */
#pragma once

#include "probesample/dwarf/info.h"
#include "probesample/expr/place.h"

struct expression_context {
	/* For DW_OP_fbreg and DW_OP_call_frame_cfa. node_unknown() if not available. */
	const struct node *frame_base, *cfa;
	/* Load bias: the run-time address minus the address in the ELF file. */
	const struct node *bias;
	/* At the out-of-line function's entry, where DW_OP_entry_value is the current value. */
	bool is_out_of_line_entry;
	/* The attribute that holds the operations; NULL if they are a CFI rule. */
	Dwarf_Attribute *attribute;
	/* If not NULL, the value to take for each register. */
	const struct node *const *registers;
};

/* A piece that cannot be evaluated gets node_unknown(). */
struct place expression_place(const struct expression_context *context, const Dwarf_Op *ops,
			      size_t count);
