/* Builds the plan: parses the expressions, binds them at each site, and lays out the hit. */
#include "probesample/plan.h"

#include "lib/base/notes.h"
#include "lib/symbols/demangle.h"
#include "probesample/expr/counted.h"
#include "probesample/plan_names.h"
#include "probesample/plan_values.h"
#include "probesample/recording/shapes.h"
#include "probesample/sites/outer_scope.h"

static int option_error(const char *option)
{
	return error_usage("%s: %s", option, error_message());
}

static struct binding binding_at(const struct plan *plan, size_t index,
				 struct site_outer_scope *outer)
{
	const struct site *site = &plan->sites->all.items[index];

	*outer = outer_scope_of(plan->sites, site);
	return (struct binding){ &site->scope, plan->at_return, .outer = &outer->scope,
				 .probe = demangled(site->name),
				 .is_in_user_code = !site_is_in_kernel(plan->sites, site) };
}

static void note_mixed_types(const struct plan_value *planned, const struct value *value)
{
	note_warn(
		"mixed_types",
		"%s is a number at some sites and a string, array or struct at others, and is null "
		"where it is %s: probe those functions by themselves.",
		planned->name, value->is_string ? "not a number" : "a number");
}

static void bind_values(struct plan *plan, size_t site)
{
	struct site_outer_scope outer;
	struct binding binding = binding_at(plan, site, &outer);
	struct site_plan *own = &plan->by_site[site];

	own->layout.at_return = plan->at_return;
	own->layout.recorded_count = plan->values.count;
	for (size_t i = 0; i < plan->values.count; i++) {
		struct plan_value *planned = &plan->values.items[i];
		struct value value = planned->stack_key ? (struct value){ node_constant(0),
									  type_integer(8, true) }
							: bind_value(&binding, planned->syntax);

		if (!planned->first.type)
			planned->first = value;
		if (value.type && value.is_string != planned->first.is_string)
			note_mixed_types(planned, &value);
		if (value.is_string != planned->first.is_string)
			value = (struct value){ node_unknown() };
		own->layout.slots[i].node = value.node;
		/* Read the type whole now: its ELF file may be overwritten during the run. */
		own->types[i] = value.type && value.type->kind == TYPE_ENUM
					? type_expanded(value.type)
					: value.type;
		shape_of(value.type);
		planned->differs_by_site |= value.type != plan->by_site[0].types[i];
		plan->has_symbols |= value.type && value.type->display == DISPLAY_SYMBOL;
		plan->reads_task_fields |= value.node->reads_task_fields;
		plan->reads_after |= binding.has_after;
	}
}

static int bind_filter(struct plan *plan, struct syntax *filter)
{
	for (size_t i = 0; i < plan->sites->all.count; i++) {
		struct site_outer_scope outer;
		struct binding binding = binding_at(plan, i, &outer);
		const struct node *condition = bind_condition(&binding, filter);

		plan->by_site[i].layout.filter = condition;
		plan->reads_task_fields |= condition->reads_task_fields;
		plan->reads_after |= binding.has_after;
	}
	return bind_check(filter, plan->sites->all.count) ? option_error("-f") : 0;
}

static bool can_use(const struct probe_position *position, const struct site *site,
		    const struct layout *layout, const struct plan *plan)
{
	for (size_t i = 0; i < layout->recorded_count; i++)
		if (!position_preserves(position, layout->slots[i].node))
			return false;
	if (plan->at_return && ((position->changed_registers & CALL_REGISTERS) ||
				(site->returns.replaces_address && position->stack_change)))
		return false;
	/* With --return, the stack is taken at the exit. */
	return position_preserves(position, layout->filter) &&
	       !(plan->with_stacks && !plan->at_return && position->changes_stack);
}

/* A probe that moved as far as the next site could put their samples in the wrong order. */
static bool reaches_next_site(const struct sites *sites, const struct site *site)
{
	const struct site *next = site, *end = sites->all.items + sites->all.count;

	while (next < end && next->address == site->address)
		next++;
	return next < end && next->address <= site->address + (uint64_t)site->emulated.distance;
}

static void position_probe(struct plan *plan, size_t index)
{
	struct site *site = &plan->sites->all.items[index];
	struct layout *layout = &plan->by_site[index].layout;
	bool can_move = can_use(&site->emulated, site, layout, plan) &&
			!reaches_next_site(plan->sites, site);

	site->probe = can_move ? site->emulated : site->nearest;
	for (size_t i = 0; i < layout->recorded_count; i++)
		layout->slots[i].node = position_translate(&site->probe, layout->slots[i].node);
	layout->filter = position_translate(&site->probe, layout->filter);
}

static int check_values(const struct plan *plan)
{
	for (size_t i = 0; i < plan->values.count; i++)
		if (bind_check(plan->values.items[i].syntax, plan->sites->all.count))
			return option_error(plan->values.items[i].option);
	return 0;
}

/* An IPv6 address that is cut short would show as nothing. */
static int check_room_for_addresses(const struct plan *plan)
{
	vector_for_each(value, &plan->values)
		if (value->first.is_string && value->first.type->display == DISPLAY_IP &&
		    counted_capacity(plan->string_size, COUNTED_BYTES) < 16)
			return error_usage("too many values: they leave no room for %s",
					   value->name);
	return 0;
}

static int lay_out(struct plan *plan)
{
	size_t count = plan->sites->all.count;
	int err = 0;

	plan->string_size = UINT16_MAX;
	for (size_t site = 0; !err && site < count; site++) {
		struct layout *layout = &plan->by_site[site].layout;

		for (size_t i = 0; i < plan->values.count; i++)
			layout->slots[i].is_string = plan->values.items[i].first.is_string;
		err = layout_complete(layout);
		if (!err && layout_room_per_string(layout) < plan->string_size)
			plan->string_size = layout_room_per_string(layout);
	}
	for (size_t site = 0; !err && site < count; site++) {
		err = layout_place(&plan->by_site[site].layout, plan->string_size);
		plan->recorded_size = plan->by_site[site].layout.recorded_size;
	}
	return err ?: check_room_for_addresses(plan);
}

int plan_make(struct plan *plan, struct sites *sites, const struct plan_request *request)
{
	struct syntax *filter =
		request->filter ? syntax_parse(request->filter, &(size_t){ 0 }, false) : NULL;
	int err;

	*plan = (struct plan){
		.sites = sites,
		.by_site = xcalloc(sites->all.count, sizeof(*plan->by_site)),
		.at_return = request->at_return,
		.with_stacks = request->with_stacks,
		.with_user_stacks = request->with_stacks,
	};
	vector_for_each(site, &sites->all) {
		plan->has_kernel_sites |= site_is_in_kernel(sites, site);
		plan->has_tracepoints |= site->kind == SITE_TRACEPOINT;
	}
	if (request->filter && !filter)
		return option_error("-f");
	plan_unify_names(plan, filter);
	err = (filter ? bind_filter(plan, filter) : 0) ?: plan_choose_values(plan, request);
	syntax_free(filter);
	vector_for_each(value, &plan->values)
		plan_unify_names(plan, value->syntax);
	for (size_t site = 0; !err && site < sites->all.count; site++) {
		bind_values(plan, site);
		position_probe(plan, site);
	}
	return err ? err : check_values(plan) ?: lay_out(plan);
}

struct value_format plan_value_format(const struct plan *plan, size_t site, size_t value)
{
	const struct value *first = &plan->values.items[value].first;
	const struct type *type = plan->by_site[site].types[value] ?: first->type ?: &type_other;
	bool is_float = type->kind == TYPE_FLOAT;

	return (struct value_format){ first->is_string		   ? VALUE_STRING
				      : type->kind == TYPE_POINTER ? VALUE_POINTER
				      : type->is_signed		   ? VALUE_SIGNED
								   : VALUE_UNSIGNED,
				      is_float ? DISPLAY_FLOAT : type->display,
				      type_is_scalar(type) || is_float ? (unsigned int)type->size
								       : 8,
				      shape_of(type) };
}

struct value_format plan_common_format(const struct plan *plan, size_t value)
{
	struct value_format format = plan_value_format(plan, 0, value);

	for (size_t site = 1; site < plan->sites->all.count && format.kind != VALUE_SIGNED; site++)
		if (plan_value_format(plan, site, value).kind == VALUE_SIGNED)
			format.kind = VALUE_SIGNED;
	return format;
}
