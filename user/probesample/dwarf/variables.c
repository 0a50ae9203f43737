/* Builds a site's scope from the blocks around it, in the order in which names hide others. */
#include "probesample/dwarf/variables.h"

#include "probesample/dwarf/globals.h"
#include "probesample/dwarf/lines.h"
#include "probesample/dwarf/parameters.h"
#include "probesample/dwarf/types.h"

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
	/* Where it is, or 0. At the start of a line, that line's own variables have no value yet.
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
	return dwarf_tag(die) == DW_TAG_variable && !dwarf_hasattr(die, DW_AT_declaration);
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
					add_local(scope, activation, child, i > activation->first);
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

static bool find_global(const struct scope *scope, const char *name, struct variable *found)
{
	const struct lookup_state *state = scope->owner;
	Dwarf_Die function = state->function, die, parent, unit;
	bool is_premature;

	if (!global_find(state->info, function, name, &die, &parent))
		return false;
	/* After LTO, only the code's unit has the location. */
	die_find_copy(dwarf_diecu(&function, &unit, NULL, NULL), &die, &die);
	*found = locator_describe(&state->locator, &die, false, &is_premature);
	if (dwarf_tag(&die) == DW_TAG_enumerator)
		found->type = type_from_die(parent);
	else if (!state->info->is_kernel && die_flag(&die, DW_AT_external))
		found->place = global_external_place(state->info, &die, &found->place,
						     state->locator.context.bias);
	return true;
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
			       .owner = xmemdup(&state, sizeof(state)) };

	parameters_add(&scope, point, &state.locator, is_clone);
	add_locals(&scope, &activation, false);
	add_locals(&scope, &activation, true);
	if (is_inside)
		add_callers(&scope, activation);
	return scope;
}
