/* Evaluates location lists, the frame base and the CFI at one address. */
#include "probesample/dwarf/locations.h"

#include "lib/host/registers.h"
#include "probesample/dwarf/types.h"

static const struct node *only_node(struct place place)
{
	return place.count == 1 ? place.pieces[0].node : node_unknown();
}

/*
 * With location views, gcc describes several states at one address, the earlier ones by empty
 * ranges. For a parameter at its function's entry, the earliest is the value that was passed.
 */
static struct place locate(struct expression_context context, Dwarf_Attribute *attribute,
			   uint64_t address, bool wants_earliest, bool *holds_everywhere)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;
	Dwarf_Op *ops;
	size_t count;

	/* Go writes a block, which libdw refuses from DWARF 4 on. A short one has the same bytes.
	 */
	if (attribute->form == DW_FORM_block1 && *attribute->valp < 0x80)
		attribute->form = DW_FORM_exprloc;
	context.attribute = attribute;
	while ((next = dwarf_getlocations(attribute, next, &base, &start, &end, &ops, &count)) >
	       0) {
		*holds_everywhere = !start && end == (Dwarf_Addr)-1;
		if ((start <= address && address < end) ||
		    (wants_earliest && start == address && end == address))
			return expression_place(&context, ops, count);
	}
	return (struct place){ 0 };
}

/* The operation of an expression that has only one, or NULL. */
static const Dwarf_Op *only_operation(Dwarf_Attribute *attribute)
{
	Dwarf_Op *ops;
	size_t count;

	return !dwarf_getlocation(attribute, &ops, &count) && count == 1 ? ops : NULL;
}

static const struct node *find_cfa(const struct code_point *point,
				   struct expression_context context)
{
	Dwarf_Frame *rule = elf_file_unwind_rule(point->info->file, point->address), *own = NULL;
	const struct node *cfa = node_unknown();
	Dwarf_CFI *debug_frame;
	Dwarf_Op *ops;
	size_t count;

	if (point->is_out_of_line_entry)
		return node_plus(node_leaf(OP_REGISTER, REGISTER_SP), ENTRY_CFA_OFFSET);
	if (!rule && (debug_frame = dwarf_getcfi(point->info->dwarf)) &&
	    !dwarf_cfi_addrframe(debug_frame, point->address, &own))
		rule = own;
	if (rule && !dwarf_frame_cfa(rule, &ops, &count))
		cfa = only_node(expression_place(&context, ops, count));
	free(own);
	return cfa;
}

struct locator locator_at(const struct code_point *point, const struct node *const *registers)
{
	struct expression_context context = { node_unknown(), node_unknown(),
					      .is_out_of_line_entry = point->is_out_of_line_entry,
					      .registers = registers };
	Dwarf_Die function = point->scopes[0];
	const Dwarf_Op *base = NULL;
	Dwarf_Attribute frame_base;
	bool everywhere;

	context.bias = point->info->is_kernel
			       ? node_constant(point->info->bias)
			       : node_plus(node_leaf(OP_REGISTER, REGISTER_PC), -point->address);
	context.cfa = find_cfa(point, context);
	if (dwarf_attr(&function, DW_AT_frame_base, &frame_base)) {
		context.frame_base =
			only_node(locate(context, &frame_base, point->address, false, &everywhere));
		base = only_operation(&frame_base);
	}
	return (struct locator){ context, point->address,
				 base && base->atom == DW_OP_call_frame_cfa };
}

static bool uses_registers(const struct node *node)
{
	return node && ((node->op == OP_REGISTER && node->number != REGISTER_PC) ||
			uses_registers(node->a) || uses_registers(node->b));
}

bool place_is_in_frame(const struct place *place)
{
	for (size_t i = 0; i < place->count; i++)
		if (uses_registers(place->pieces[i].node) &&
		    (place->pieces[i].is_address || place->pieces[i].node->may_be_unknown))
			return true;
	return false;
}

static bool uses_only_arguments(const struct node *node)
{
	static const unsigned int passing[] = { ARGUMENT_REGISTERS, REGISTER_PC };

	for (size_t i = 0; node && node->op == OP_REGISTER && i < ARRAY_SIZE(passing); i++)
		if (node->number == passing[i])
			return true;
	return !node || (node->op != OP_REGISTER && uses_only_arguments(node->a) &&
			 uses_only_arguments(node->b));
}

/*
 * For a location that is given for the whole function, but may hold only after its prologue. That
 * also moves a `register` parameter, to a register that passes no argument.
 */
static bool needs_prologue(const struct locator *locator, Dwarf_Die *die, Dwarf_Attribute *location,
			   const struct place *place)
{
	const Dwarf_Op *op = only_operation(location);
	bool is_as_passed = true;

	if (locator->has_cfa_as_base && op && op->atom == DW_OP_fbreg && (int64_t)op->number >= 0)
		return die_language(die) == LANGUAGE_GO;
	for (size_t i = 0; i < place->count; i++)
		is_as_passed &= uses_only_arguments(place->pieces[i].node);
	return !is_as_passed &&
	       (place_is_in_frame(place) ||
		(place->pieces[0].node->op == OP_REGISTER && die_language(die) != LANGUAGE_GO));
}

struct variable locator_describe(const struct locator *locator, Dwarf_Die *die, bool wants_earliest,
				 bool *is_premature)
{
	struct variable variable = { die_text(die, DW_AT_name), type_of_die(die) };
	Dwarf_Attribute location;
	bool everywhere = false;
	uint64_t constant;

	if (dwarf_attr_integrate(die, DW_AT_location, &location))
		variable.place = locate(locator->context, &location, locator->address,
					wants_earliest, &everywhere);
	else if (die_constant(die, &constant))
		variable.place = place_of_value(node_constant(constant));
	*is_premature = locator->context.is_out_of_line_entry && everywhere &&
			needs_prologue(locator, die, &location, &variable.place);
	if (*is_premature && !locator->context.registers)
		variable.place = (struct place){ 0 };
	if (variable.place.count > 1 && die_language(die) == LANGUAGE_GO)
		variable.place = go_place_with_padding(&variable.place, variable.type);
	/* Go has a pointer "&x" for a variable x that it has moved to the heap. */
	if (variable.name && *variable.name == '&' && variable.type->kind == TYPE_POINTER)
		return (struct variable){ variable.name + 1, type_expanded(variable.type)->target,
					  place_in_memory(place_read(&variable.place, 64, false)) };
	return variable;
}

bool die_find_copy(Dwarf_Die *parent, Dwarf_Die *origin, Dwarf_Die *copy)
{
	die_for_each_child(child, parent) {
		if (dwarf_tag(child) == dwarf_tag(origin) &&
		    die_origin(*child).addr == origin->addr) {
			*copy = *child;
			return true;
		}
	}
	return false;
}
