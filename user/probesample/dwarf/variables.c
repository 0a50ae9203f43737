/* Builds a site's scope from variable DIEs, their location lists and the CFI. */
#include "probesample/dwarf/variables.h"

#include "lib/host/registers.h"
#include "probesample/dwarf/expression.h"
#include "probesample/dwarf/search.h"
#include "probesample/dwarf/types.h"

#define DEEPEST_IMPORT 4

/* Kept in scope->owner, so that find_global() can locate globals on demand. */
struct lookup_state {
	struct expression_context context;
	uint64_t address;
	/* The unit that holds the code, and the unit of the function's abstract origin. */
	Dwarf_Die units[2];
};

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

static struct expression_context context_at(const struct code_point *point)
{
	struct expression_context context = { node_unknown(), node_unknown(),
					      .is_out_of_line_entry = point->is_out_of_line_entry };
	Dwarf_Die function = point->scopes[0];
	Dwarf_Attribute frame_base;
	bool everywhere;

	context.bias = point->info->is_kernel
			       ? node_constant(point->info->bias)
			       : node_plus(node_leaf(OP_REGISTER, REGISTER_PC), -point->address);
	context.cfa = find_cfa(point, context);
	if (dwarf_attr(&function, DW_AT_frame_base, &frame_base))
		context.frame_base =
			only_node(locate(context, &frame_base, point->address, false, &everywhere));
	return context;
}

static bool uses_registers(const struct node *node)
{
	return node && ((node->op == OP_REGISTER && node->number != REGISTER_PC) ||
			uses_registers(node->a) || uses_registers(node->b));
}

static bool is_in_frame(const struct place *place)
{
	for (size_t i = 0; i < place->count; i++)
		if (uses_registers(place->pieces[i].node) &&
		    (place->pieces[i].is_address || place->pieces[i].node->may_be_unknown))
			return true;
	return false;
}

/* Sets `*is_premature` if the location is a stack slot that the prologue has yet to fill. */
static struct variable describe(const struct lookup_state *state, Dwarf_Die *die,
				bool wants_earliest, bool *is_premature)
{
	struct variable variable = { die_text(die, DW_AT_name), type_of_die(die) };
	Dwarf_Attribute location;
	bool everywhere = false;
	uint64_t constant;

	if (dwarf_attr_integrate(die, DW_AT_location, &location))
		variable.place = locate(state->context, &location, state->address, wants_earliest,
					&everywhere);
	else if (die_constant(die, &constant))
		variable.place = place_of_value(node_constant(constant));
	*is_premature =
		state->context.is_out_of_line_entry && everywhere && is_in_frame(&variable.place);
	if (*is_premature)
		variable.place = (struct place){ 0 };
	return variable;
}

static bool find_copy(Dwarf_Die *parent, Dwarf_Die *origin, Dwarf_Die *copy)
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

/*
 * In unoptimised code, a parameter's location is valid only after the prologue, so at the entry use
 * the calling convention instead. It is trusted only if it agrees with DWARF on all the other
 * parameters.
 */
static void fill_in_from_abi(struct scope *scope, const bool *is_premature)
{
	size_t count = scope->parameter_count;
	struct variable *given = scope->variables.items,
			*passed = xmemdup(given, count * sizeof(*given));
	bool agrees = true;

	abi_place_parameters(passed, count, scope->result);
	for (size_t i = 0; i < count; i++)
		if (!is_premature[i])
			agrees &= given[i].place.count &&
				  place_read(&given[i].place, 8, false) ==
					  place_read(&passed[i].place, 8, false);
	for (size_t i = 0; agrees && i < count; i++)
		if (is_premature[i])
			given[i].place = passed[i].place;
	free(passed);
}

/* Takes the order from the abstract origin: a copy may reorder its parameters, or omit some. */
static void add_parameters(struct scope *scope, const struct code_point *point, bool is_clone)
{
	Dwarf_Die function = point->scopes[point_function(point)], origin = die_origin(function),
		  copy;
	VECTOR(bool) is_premature = { 0 };

	die_for_each_child(child, &origin) {
		if (dwarf_tag(child) == DW_TAG_formal_parameter)
			*vector_push(&scope->variables) = describe(
				scope->owner, find_copy(&function, child, &copy) ? &copy : child,
				point->is_start, vector_push(&is_premature));
	}
	scope->parameter_count = scope->variables.count;
	if (is_premature.count && point->is_out_of_line_entry && point->depth == 1 && !is_clone &&
	    die_number(&function, DW_AT_calling_convention, DW_CC_normal) == DW_CC_normal)
		fill_in_from_abi(scope, is_premature.items);
	vector_free(&is_premature);
}

static bool is_listed(const struct scope *scope, const char *name)
{
	vector_for_each(variable, &scope->variables)
		if (variable->name && !strcmp(variable->name, name))
			return true;
	return false;
}

/* At the function's entry, a local on the stack has no value yet, so its location is dropped. */
static void add_locals(struct scope *scope, Dwarf_Die block, bool is_start)
{
	die_for_each_child(child, &block) {
		const char *name = die_text(child, DW_AT_name);
		struct variable local;
		bool is_premature;

		if (dwarf_tag(child) != DW_TAG_variable ||
		    dwarf_hasattr(child, DW_AT_declaration) || !name || is_listed(scope, name))
			continue;
		local = describe(scope->owner, child, false, &is_premature);
		if (is_start && is_in_frame(&local.place))
			local.place = (struct place){ 0 };
		*vector_push(&scope->variables) = local;
	}
}

static bool find_enumerator(Dwarf_Die *die, const char *name, struct variable *found)
{
	const struct type *type = type_expanded(type_from_die(*die));

	vector_for_each(enumerator, &type->enumerators) {
		if (!strcmp(enumerator->name, name)) {
			*found = variable_of_enumerator(type, enumerator);
			return true;
		}
	}
	return false;
}

/* On success, sets either `enumerator` or `variable`. */
static bool find_in_unit(Dwarf_Die unit, const char *name, struct variable *enumerator,
			 Dwarf_Die *variable, int depth)
{
	die_for_each_child(child, &unit) {
		int tag = dwarf_tag(child);
		const char *own = tag == DW_TAG_variable ? die_text(child, DW_AT_name) : NULL;
		Dwarf_Die imported;

		if (own && !strcmp(own, name) && !dwarf_hasattr(child, DW_AT_declaration)) {
			*variable = *child;
			return true;
		}
		if (tag == DW_TAG_enumeration_type && find_enumerator(child, name, enumerator))
			return true;
		if (tag == DW_TAG_imported_unit && depth < DEEPEST_IMPORT &&
		    die_reference(child, DW_AT_import, &imported) &&
		    find_in_unit(imported, name, enumerator, variable, depth + 1))
			return true;
	}
	return false;
}

/*
 * After LTO, the code's unit mixes source files, whose statics may share a name. So look the name
 * up in the unit of the function's abstract origin, and then find that variable's location in the
 * code's unit.
 */
static bool find_global(const struct scope *scope, const char *name, struct variable *found)
{
	const struct lookup_state *state = scope->owner;
	Dwarf_Die code_unit = state->units[0], source_unit = state->units[1], die = { 0 }, copy;
	bool is_premature;

	if (!find_in_unit(source_unit, name, found, &die, 0) &&
	    (dwarf_tag(&source_unit) != DW_TAG_partial_unit ||
	     !find_in_unit(code_unit, name, found, &die, 0)))
		return false;
	if (die.addr)
		*found = describe(state, find_copy(&code_unit, &die, &copy) ? &copy : &die, false,
				  &is_premature);
	return true;
}

/* Go lists its results among the parameters, with this attribute set. The first is `retval`. */
static const struct type *result_type(Dwarf_Die *function)
{
	Dwarf_Die unit;

	if (dwarf_srclang(dwarf_diecu(function, &unit, NULL, NULL)) != DW_LANG_Go)
		return type_of_die(function);
	die_for_each_child(child, function) {
		Dwarf_Attribute attribute;
		bool is_result = false;

		if (dwarf_tag(child) == DW_TAG_formal_parameter &&
		    !dwarf_formflag(
			    dwarf_attr_integrate(child, DW_AT_variable_parameter, &attribute),
			    &is_result) &&
		    is_result)
			return type_of_die(child);
	}
	return type_of_die(function);
}

struct scope scope_at(const struct code_point *point, bool is_clone)
{
	size_t innermost = point_function(point);
	Dwarf_Die function = point->scopes[innermost], origin = die_origin(function);
	struct lookup_state *state = xcalloc(1, sizeof(*state));
	struct scope scope = { .find_global = find_global, .owner = state };

	state->context = context_at(point);
	state->address = point->address;
	dwarf_diecu(&function, &state->units[0], NULL, NULL);
	dwarf_diecu(&origin, &state->units[1], NULL, NULL);
	/* A clone (.isra, .constprop) may have had its return value optimised away. */
	if (!is_clone &&
	    die_number(&function, DW_AT_calling_convention, DW_CC_normal) == DW_CC_normal)
		scope.result = result_type(&function);
	add_parameters(&scope, point, is_clone);
	for (size_t i = point->depth; i-- > innermost;)
		add_locals(&scope, point->scopes[i], point->is_start);
	add_locals(&scope, origin, point->is_start);
	return scope;
}
