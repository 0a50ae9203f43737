/* Locates parameters by their DWARF, or at an entry where that fails, by how they were passed. */
#include "probesample/dwarf/parameters.h"

#include "probesample/dwarf/search.h"
#include "probesample/dwarf/spills.h"
#include "probesample/dwarf/types.h"

#define DEEPEST_PACK 2

struct parameter {
	Dwarf_Die die;
	bool is_premature;
};

typedef VECTOR(struct parameter) parameter_list;
typedef VECTOR(struct variable) variable_list;

/* Generic code gets its types in a parameter that the source does not have. */
static bool is_go_dictionary(const char *name)
{
	return name && !strcmp(name, ".dict");
}

/* Takes the order from the abstract origin: a copy may reorder its parameters, or omit some. */
static void list_parameters(parameter_list *list, Dwarf_Die *function, Dwarf_Die origin, int depth)
{
	die_for_each_child(child, &origin) {
		Dwarf_Die copy = *child;
		int tag = dwarf_tag(child);

		if (tag != DW_TAG_formal_parameter && tag != DW_TAG_GNU_formal_parameter_pack)
			continue;
		die_find_copy(function, child, &copy);
		if (tag == DW_TAG_formal_parameter && !die_is_result(child) &&
		    !is_go_dictionary(die_text(child, DW_AT_name)))
			*vector_push(list) = (struct parameter){ copy };
		else if (tag != DW_TAG_formal_parameter && depth < DEEPEST_PACK)
			list_parameters(list, copy.addr == child->addr ? function : &copy, *child,
					depth + 1);
	}
}

static bool starts_alike(const struct variable *a, const struct variable *b)
{
	return place_read(&a->place, 8, false) == place_read(&b->place, 8, false);
}

/*
 * In unoptimised code, a parameter's location is valid only after the prologue, so at the entry use
 * the calling convention instead. It is trusted only if it agrees with DWARF on all the other
 * parameters.
 */
static void fill_in_from_abi(struct scope *scope, const struct parameter *parameters)
{
	size_t count = scope->parameter_count;
	struct variable *given = scope->variables.items,
			*passed = xmemdup(given, count * sizeof(*given));
	bool agrees = true;

	abi_place_parameters(passed, count, scope->result);
	for (size_t i = 0; i < count; i++)
		if (!parameters[i].is_premature)
			agrees &= given[i].place.count && starts_alike(&given[i], &passed[i]);
	for (size_t i = 0; agrees && i < count; i++)
		if (parameters[i].is_premature)
			given[i].place = passed[i].place;
	free(passed);
}

/* Even at -O0, LLVM has a location list for an object that is passed by its address. */
static uint64_t first_described_at(Dwarf_Die *parameter)
{
	Dwarf_Addr base, start = 0, end;
	Dwarf_Attribute location;
	Dwarf_Op *ops;
	size_t count;

	dwarf_getlocations(dwarf_attr(parameter, DW_AT_location, &location), 0, &base, &start, &end,
			   &ops, &count);
	return start;
}

static struct place trace_to_entry(const struct code_point *point, struct parameter *parameter)
{
	uint64_t until = parameter->is_premature ? 0 : first_described_at(&parameter->die);
	struct variable later;
	struct locator after;
	struct spills spills;

	if ((!until && !parameter->is_premature) ||
	    !spills_find(&spills, point->info->code, point->address, until))
		return (struct place){ 0 };
	after = locator_at(point, spills.registers);
	after.address = until ?: after.address;
	later = locator_describe(&after, &parameter->die, false, &(bool){ false });
	later.place = spills_trace_back(&spills, &later.place, later.type->size);
	vector_free(&spills.all);
	return later.place;
}

/* Optimised code may have changed a value before it stores it. It has some in registers. */
static void fill_in_from_prologue(struct scope *scope, const struct code_point *point,
				  struct parameter *parameters)
{
	struct variable *given = scope->variables.items;
	bool has_premature = scope->parameter_count == 1;

	for (size_t i = 0; i < scope->parameter_count; i++) {
		if (!parameters[i].is_premature && given[i].place.count &&
		    !given[i].place.pieces[0].is_address)
			return;
		has_premature |= parameters[i].is_premature;
	}
	for (size_t i = 0; has_premature && point->info->code && i < scope->parameter_count; i++)
		if (!given[i].place.count &&
		    (parameters[i].is_premature || given[i].type->kind == TYPE_STRUCT))
			given[i].place = trace_to_entry(point, &parameters[i]);
}

/* Unlike the abstract origin, the function's own DIE has the parameters that have no name. */
static void list_go_values(Dwarf_Die *function, const struct locator *locator,
			   variable_list *parameters, variable_list *results)
{
	bool is_premature;

	die_for_each_child(child, function) {
		variable_list *list = die_is_result(child) ? results : parameters;

		if (dwarf_tag(child) == DW_TAG_formal_parameter)
			*vector_push(list) = locator_describe(locator, child, true, &is_premature);
	}
}

/*
 * Go's location lists often lack a part of a value. Its calling convention is trusted if the
 * parameters that DWARF lists take as much stack as the pclntab says, and start where DWARF says.
 */
static void apply_go_abi(struct scope *scope, const struct code_point *point,
			 const struct locator *locator)
{
	Dwarf_Die function = point->scopes[0];
	variable_list described = { 0 }, results = { 0 };
	struct variable *passed;
	struct go_function go = { 0 };
	int64_t size;
	bool agrees;

	list_go_values(&function, locator, &described, &results);
	scope->result = results.count ? results.items[0].type : &type_other;
	passed = xcalloc(described.count + 1, sizeof(*passed));
	for (size_t i = 0; i < described.count; i++)
		passed[i] = described.items[i];
	size = go_abi_place(passed, described.count, results.items, results.count);
	agrees = go_function_at(point->info->file->go, point->address, &go) &&
		 size == go.arguments_size;
	/* Older Go omits a parameter that is called _. */
	scope->lacks_parameters =
		go.name && size >= 0 && size < go.arguments_size && !strchr(go.name, '[');
	for (size_t i = 0; i < described.count; i++)
		agrees &= !described.items[i].place.count ||
			  described.items[i].place.pieces[0].is_address ||
			  place_read(&described.items[i].place, 8, false)->op == OP_UNKNOWN ||
			  starts_alike(&described.items[i], &passed[i]);
	if (agrees) {
		scope->variables.count = 0;
		for (size_t i = 0; i < described.count; i++)
			if (!is_go_dictionary(passed[i].name))
				*vector_push(&scope->variables) = passed[i];
		scope->parameter_count = scope->variables.count;
		scope->result_place = results.count ? results.items[0].place : (struct place){ 0 };
	}
	free(passed);
	vector_free(&described);
	vector_free(&results);
}

void parameters_add(struct scope *scope, const struct code_point *point,
		    const struct locator *locator, bool is_clone)
{
	Dwarf_Die function = point->scopes[point_function(point)];
	bool is_entry = point->is_out_of_line_entry && !point_function(point);
	parameter_list list = { 0 };

	/* A clone (.isra, .constprop) may have had its return value optimised away. */
	if (!is_clone &&
	    die_number(&function, DW_AT_calling_convention, DW_CC_normal) == DW_CC_normal)
		scope->result = type_of_die(&function);
	list_parameters(&list, &function, die_origin(function), 0);
	vector_for_each(parameter, &list)
		*vector_push(&scope->variables) = locator_describe(
			locator, &parameter->die, point->is_start, &parameter->is_premature);
	scope->parameter_count = list.count;
	if (is_entry && die_language(&function) == LANGUAGE_GO) {
		apply_go_abi(scope, point, locator);
	} else if (is_entry && list.count) {
		if (scope->result && die_language(&function) != LANGUAGE_RUST)
			fill_in_from_abi(scope, list.items);
		fill_in_from_prologue(scope, point, list.items);
	}
	vector_free(&list);
}
