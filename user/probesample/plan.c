/* Builds the plan: parses the expressions, binds them at each site, and lays out the hit. */
#include "probesample/plan.h"

#include "lib/base/notes.h"
#include "lib/base/table.h"

static int option_error(const char *option)
{
	return error_usage("%s: %s", option, error_message());
}

static int add_value(struct plan *plan, const struct value_request *request, struct syntax *syntax)
{
	char *text = xstrndup(request->text + syntax->start, syntax->end - syntax->start);
	const char *name = intern(text);

	free(text);
	vector_for_each(value, &plan->values)
		if (value->name == name && request->is_list)
			return 0;
	if (plan->values.count == LAYOUT_MAX_VALUES)
		return error_usage("more than %d values", LAYOUT_MAX_VALUES);
	*vector_push(&plan->values) = (struct plan_value){ name, request->option, syntax };
	return 0;
}

static int add_values(struct plan *plan, const struct value_request *request)
{
	size_t position = 0;
	int err = 0;

	while (!err && request->text[position]) {
		struct syntax *syntax = syntax_parse(request->text, &position, request->is_list);

		err = syntax ? add_value(plan, request, syntax) : -1;
	}
	return err;
}

static bool is_constant(const struct plan *plan, struct syntax *term, bool at_return)
{
	vector_for_each(site, &plan->sites->all) {
		struct value value = bind_value(&(struct binding){ &site->scope, at_return }, term);

		if (value.type && value.node->op != OP_CONSTANT && !value.node->reads_task_fields)
			return false;
	}
	return true;
}

/* Without -a, the default is to record the probed code's variables that the filter reads. */
static void add_values_of_filter(struct plan *plan, const char *source, struct syntax *term)
{
	bool is_access;

	if (!term || plan->values.count == LAYOUT_MAX_VALUES)
		return;
	is_access = term->kind == SYNTAX_NAME || term->kind == SYNTAX_MEMBER ||
		    term->kind == SYNTAX_INDEX ||
		    (term->kind == SYNTAX_CALL && strcmp(term->text, "defined") != 0);
	if (is_access && !is_constant(plan, term, plan->at_return))
		add_value(plan, &(struct value_request){ "-a", source, true }, term);
	if (!is_access) {
		add_values_of_filter(plan, source, term->a);
		add_values_of_filter(plan, source, term->b);
	}
}

static struct syntax *parse_whole(const char *source)
{
	size_t position = 0;

	return syntax_parse(source, &position, false);
}

static int choose_values(struct plan *plan, const struct plan_request *request)
{
	for (size_t i = 0; i < ARRAY_SIZE(request->values) && request->values[i].text; i++)
		if (add_values(plan, &request->values[i]))
			return option_error(request->values[i].option);
	if (request->values[0].text)
		return 0;
	if (plan->at_return) {
		add_values_of_filter(plan, "retval", parse_whole("retval"));
		add_values_of_filter(plan, "duration", parse_whole("duration"));
	}
	if (request->filter)
		add_values_of_filter(plan, request->filter, parse_whole(request->filter));
	/* Parse again: is_constant()'s trial binding raised the failure counts in the syntax. */
	vector_for_each(value, &plan->values)
		value->syntax = parse_whole(value->name);
	return 0;
}

static void bind_values(struct plan *plan, size_t site)
{
	struct binding binding = { &plan->sites->all.items[site].scope, plan->at_return };
	struct site_plan *own = &plan->by_site[site];

	own->layout.at_return = plan->at_return;
	own->layout.recorded_count = plan->values.count;
	for (size_t i = 0; i < plan->values.count; i++) {
		struct plan_value *planned = &plan->values.items[i];
		struct value value = bind_value(&binding, planned->syntax);

		if (!planned->first.type)
			planned->first = value;
		if (value.type && value.is_string != planned->first.is_string)
			note_warn(
				"mixed_types",
				"%s is a number at some sites and a string or array at others, and "
				"is null where it is %s: probe those functions by themselves.",
				planned->name, value.is_string ? "not a number" : "a number");
		if (value.is_string != planned->first.is_string)
			value = (struct value){ node_unknown() };
		own->layout.slots[i].node = value.node;
		/* Copy the enumerators now: their ELF file may be overwritten during the run. */
		own->types[i] = value.type && value.type->kind == TYPE_ENUM
					? type_expanded(value.type)
					: value.type;
		plan->reads_task_fields |= value.node->reads_task_fields;
		plan->reads_after |= binding.has_after;
	}
}

static int bind_filter(struct plan *plan, struct syntax *filter)
{
	const char *untyped_name = NULL;

	for (size_t i = 0; i < plan->sites->all.count; i++) {
		struct binding binding = { &plan->sites->all.items[i].scope, plan->at_return };
		const struct node *condition = bind_condition(&binding, filter);

		plan->by_site[i].layout.filter = condition;
		plan->reads_task_fields |= condition->reads_task_fields;
		plan->reads_after |= binding.has_after;
		if (binding.has_negation && binding.uncast_name)
			untyped_name = binding.uncast_name;
	}
	if (bind_check(filter, plan->sites->all.count))
		return option_error("-f");
	if (untyped_name)
		note_warn("untyped_value",
			  "%s has no known type, so it is read as the whole register: for a "
			  "negative int, write (int)%s",
			  untyped_name, untyped_name);
	return 0;
}

static bool can_use(const struct probe_position *position, const struct site *site,
		    const struct layout *layout, const struct plan_request *request)
{
	for (size_t i = 0; i < layout->recorded_count; i++)
		if (!position_preserves(position, layout->slots[i].node))
			return false;
	if (request->at_return && ((position->changed_registers & CALL_REGISTERS) ||
				   (site->returns.replaces_address && position->stack_change)))
		return false;
	/* With --return, the stack is taken at the exit. */
	return position_preserves(position, layout->filter) &&
	       !(request->with_stacks && !request->at_return && position->changes_stack);
}

/* A probe that moved as far as the next site could put their samples in the wrong order. */
static bool reaches_next_site(const struct sites *sites, const struct site *site)
{
	const struct site *next = site, *end = sites->all.items + sites->all.count;

	while (next < end && next->address == site->address)
		next++;
	return next < end && next->address <= site->address + (uint64_t)site->emulated.distance;
}

static void position_probe(struct plan *plan, size_t index, const struct plan_request *request)
{
	struct site *site = &plan->sites->all.items[index];
	struct layout *layout = &plan->by_site[index].layout;
	bool can_move = can_use(&site->emulated, site, layout, request) &&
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
	return err;
}

int plan_make(struct plan *plan, struct sites *sites, const struct plan_request *request)
{
	struct syntax *filter = request->filter ? parse_whole(request->filter) : NULL;
	int err;

	*plan = (struct plan){
		.sites = sites,
		.by_site = xcalloc(sites->all.count, sizeof(*plan->by_site)),
		.at_return = request->at_return,
	};
	if (request->filter && !filter)
		return option_error("-f");
	err = (filter ? bind_filter(plan, filter) : 0) ?: choose_values(plan, request);
	syntax_free(filter);
	for (size_t site = 0; !err && site < sites->all.count; site++) {
		bind_values(plan, site);
		position_probe(plan, site, request);
	}
	return err ? err : check_values(plan) ?: lay_out(plan);
}

enum value_kind plan_value_kind(const struct plan *plan, size_t site, size_t value)
{
	const struct value *first = &plan->values.items[value].first;
	const struct type *type = plan->by_site[site].types[value] ?: first->type;

	if (first->is_string)
		return VALUE_STRING;
	if (type && type->kind == TYPE_POINTER)
		return VALUE_POINTER;
	return type && !type->is_signed ? VALUE_UNSIGNED : VALUE_SIGNED;
}
