/* Builds a site's scope from the blocks around it, in the order in which names hide others. */
#include "probesample/dwarf/variables.h"

#include "lib/base/text.h"
#include "lib/symbols/sections.h"
#include "probesample/dwarf/globals.h"
#include "probesample/dwarf/lines.h"
#include "probesample/dwarf/parameters.h"
#include "probesample/dwarf/qualified_names.h"
#include "probesample/dwarf/type_search.h"
#include "probesample/dwarf/types.h"

#define DEEPEST_CLASS 8

/* Kept in scope->owner, so that find_global() can locate globals on demand. */
struct lookup_state {
	struct locator locator;
	struct debug_info *info;
	Dwarf_Die function;
};

/* One function's part of a point's scopes. */
struct activation {
	const struct code_point *point;
	size_t first, end;
	/*
	 * Where it is, or 0. At the start of a line, that line's own variables have no value yet.
	 */
	uint64_t line;
	bool is_at_line_start, is_at_entry, is_caller;
};

static struct variable *find_listed(struct scope *scope, const char *name)
{
	return (struct variable *)scope_find(scope, name);
}

static bool is_declared_later(const struct activation *activation, Dwarf_Die *local)
{
	return activation->line && dwarf_tag(local) == DW_TAG_variable &&
	       die_number(local, DW_AT_decl_line, 0) + activation->is_at_line_start >
		       activation->line;
}

static void add_local(struct scope *scope, const struct activation *activation, Dwarf_Die *die,
		      bool can_hide)
{
	const struct lookup_state *state = scope->owner;
	bool is_later = is_declared_later(activation, die), is_premature;
	struct variable local = locator_describe(&state->locator, die, false, &is_premature);
	struct variable *other = local.name ? find_listed(scope, local.name) : NULL;

	local.is_out_of_scope = is_later || activation->is_caller;
	if (other && can_hide && !local.is_out_of_scope &&
	    other < scope->variables.items + scope->parameter_count)
		other->is_hidden = true;
	else if (other || !local.name || *local.name == '~' || *local.name == '.')
		return;
	/* Its stack slot holds whatever was there before. */
	if ((activation->is_at_entry || is_later) && place_is_in_frame(&local.place))
		local.place = (struct place){ 0 };
	*vector_push(&scope->variables) = local;
}

static bool is_local(const struct activation *activation, Dwarf_Die *die)
{
	if (dwarf_tag(die) == DW_TAG_formal_parameter)
		return activation->is_caller || die_is_result(die);
	/* gcc's variable for a capture has no value before the prologue, but the closure has. */
	return dwarf_tag(die) == DW_TAG_variable && !dwarf_hasattr(die, DW_AT_declaration) &&
	       !(activation->is_at_entry && die_flag(die, DW_AT_artificial));
}

/* Go moves a parameter that escapes to the heap, and has a local "&name" that points there. */
static bool is_on_heap(const struct activation *activation, Dwarf_Die *local)
{
	return activation->line && *(die_text(local, DW_AT_name) ?: "") == '&';
}

/* A variable that was optimised out may be only in the abstract origin, and still hides others. */
static void add_locals(struct scope *scope, const struct activation *activation, bool wants_later)
{
	for (size_t i = activation->end; i-- > activation->first;) {
		Dwarf_Die own = activation->point->scopes[i], blocks[] = { own, die_origin(own) };

		for (size_t j = 0; j < (blocks[1].addr == own.addr ? 1U : 2U); j++)
			die_for_each_child(child, &blocks[j])
				if (is_local(activation, child) &&
				    is_declared_later(activation, child) == wants_later)
					add_local(scope, activation, child,
						  i > activation->first ||
							  is_on_heap(activation, child));
	}
}

/* A lambda's first parameter is its closure, whose members are what it has captured. */
static void add_captures(struct scope *scope, Dwarf_Die function)
{
	struct variable closure =
		scope->parameter_count ? scope->variables.items[0] : (struct variable){ 0 };
	const struct type *type;

	if (!closure.name || closure.type->kind != TYPE_POINTER ||
	    !text_starts_with(die_text(&function, DW_AT_name) ?: "", "operator()"))
		return;
	type = type_expanded(type_expanded(closure.type)->target);
	if (type->name && !text_starts_with(type->name, "<lambda"))
		return;
	scope->variables.items[0].name = "__closure";
	vector_for_each(member, &type->members) {
		/* gcc puts two underscores before each name. */
		const char *name =
			member->name ? member->name + (text_starts_with(member->name, "__") ? 2 : 0)
				     : "";
		struct variable capture = {
			name, member->type, place_in_memory(place_read(&closure.place, 64, false))
		};

		capture.place.bit_offset = member->bit_offset;
		if (*name && !find_listed(scope, name))
			*vector_push(&scope->variables) = capture;
	}
}

/* Those of the function, and of the classes around it. */
static void add_template_arguments(struct scope *scope, Dwarf_Die holder)
{
	const struct lookup_state *state = scope->owner;

	holder = die_origin(holder);
	for (int depth = 0; depth < DEEPEST_CLASS && dwarf_tag(&holder) != DW_TAG_namespace;
	     depth++) {
		die_for_each_child(child, &holder)
			if (dwarf_tag(child) == DW_TAG_template_value_parameter &&
			    dwarf_diename(child) && !find_listed(scope, dwarf_diename(child)))
				*vector_push(&scope->variables) = locator_describe(
					&state->locator, child, false, &(bool){ false });
		if (!die_scope(&holder, &holder))
			break;
	}
}

static void add_callers(struct scope *scope, struct activation activation)
{
	while (activation.first) {
		Dwarf_Die *scopes = (Dwarf_Die *)activation.point->scopes;

		activation = (struct activation){
			activation.point, activation.first - 1, activation.first,
			die_number(&scopes[activation.first], DW_AT_call_line, 0), .is_caller = true
		};
		while (activation.first && !die_is_function(&scopes[activation.first]))
			activation.first--;
		/* In `int x = callee()`, x has no value yet. */
		activation.is_at_line_start = true;
		add_locals(scope, &activation, false);
		add_locals(scope, &activation, true);
	}
}

static bool is_per_cpu(const struct debug_info *info, const struct place *place)
{
	const struct node *address = place_address(place);
	GElf_Shdr section;

	return address->op == OP_CONSTANT &&
	       gelf_getshdr(elf_find_section(info->file->elf, ".data..percpu"), &section) &&
	       address->number - info->bias - section.sh_addr < section.sh_size;
}

static struct variable describe_global(const struct debug_info *info, const struct locator *locator,
				       struct global *global)
{
	struct variable variable = locator_describe(locator, &global->die, false, &(bool){ false });
	bool is_external = die_flag(&global->die, DW_AT_external);

	if (global->rival)
		return (struct variable){ global->rival };
	if (dwarf_tag(&global->die) == DW_TAG_enumerator)
		variable.type = type_from_die(global->parent);
	else if (!info->is_kernel && is_external)
		variable.place = global_external_place(info, &global->die, &variable.place,
						       locator->context.bias);
	variable.is_declaration = is_external && !variable.place.count;
	variable.is_per_cpu = info->is_kernel && is_per_cpu(info, &variable.place);
	return variable;
}

static bool find_global(const struct scope *scope, const char *name, struct variable *found)
{
	const struct lookup_state *state = scope->owner;
	Dwarf_Die function = state->function, origin, unit;
	struct global global;

	if (!global_find(state->info, function, name, &global))
		return false;
	/* After LTO, only the code's unit has the location. */
	origin = global.die;
	die_find_copy(dwarf_diecu(&function, &unit, NULL, NULL), &origin, &global.die);
	*found = describe_global(state->info, &state->locator, &global);
	return true;
}

bool variable_in_any_unit(struct debug_info *info, const char *name, const struct node *bias,
			  struct variable *found)
{
	struct global global;

	if (!global_find_anywhere(info, name, &global))
		return false;
	*found = describe_global(
		info, &(struct locator){ { node_unknown(), node_unknown(), bias } }, &global);
	return true;
}

static const struct type *find_type(const struct scope *scope, const char *name)
{
	const struct lookup_state *state = scope->owner;
	Dwarf_Die origin = die_origin(state->function), unit;

	return dwarf_diecu(&origin, &unit, NULL, NULL) ? type_search(state->info, &unit, name)
						       : NULL;
}

struct scope scope_at(const struct code_point *point, bool is_clone, bool is_inside)
{
	struct activation activation = { point,
					 point_function(point),
					 point->depth,
					 is_inside ? (uint64_t)point_line(point) : 0,
					 point->source != NULL,
					 point->is_start };
	struct lookup_state state = { locator_at(point, NULL), point->info,
				      point->scopes[activation.first] };
	struct scope scope = { .find_global = find_global,
			       .find_type = find_type,
			       .owner = xmemdup(&state, sizeof(state)) };

	parameters_add(&scope, point, &state.locator, is_clone);
	add_locals(&scope, &activation, false);
	if (die_language(&state.function) == LANGUAGE_CPP) {
		add_captures(&scope, state.function);
		add_template_arguments(&scope, state.function);
	}
	add_locals(&scope, &activation, true);
	if (is_inside)
		add_callers(&scope, activation);
	return scope;
}
