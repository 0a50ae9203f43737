/* Builds the plan: parses the expressions, binds them at each site, and lays out the hit. */
#include "probesample/plan.h"

#include <inttypes.h>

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
		    (term->kind == SYNTAX_CALL && !strcmp(term->text, "str"));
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
		if (value.is_string != planned->first.is_string)
			value = (struct value){ node_unknown() };
		own->layout.slots[i].node =
			site_at_probe(&plan->sites->all.items[site], value.node);
		/* Copy the enumerators now: their ELF file may be overwritten during the run. */
		own->types[i] = value.type && value.type->kind == TYPE_ENUM
					? type_expanded(value.type)
					: value.type;
		plan->reads_task_fields |= value.node->reads_task_fields;
	}
}

static int bind_filter(struct plan *plan, struct syntax *filter)
{
	const char *untyped_name = NULL;

	for (size_t i = 0; i < plan->sites->all.count; i++) {
		struct binding binding = { &plan->sites->all.items[i].scope, plan->at_return };
		const struct node *condition = bind_condition(&binding, filter);

		plan->by_site[i].layout.filter =
			site_at_probe(&plan->sites->all.items[i], condition);
		plan->reads_task_fields |= condition->reads_task_fields;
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

int plan_make(struct plan *plan, const struct sites *sites, const struct plan_request *request)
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
	for (size_t site = 0; !err && site < sites->all.count; site++)
		bind_values(plan, site);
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

static bool is_ready_at_probe(const struct site *site, const struct variable *variable)
{
	const struct place *place = &variable->place;

	for (const struct piece *piece = place->pieces; piece < place->pieces + place->count;
	     piece++)
		if ((piece->is_address && site->has_unwritten_memory) ||
		    (piece->node && piece->node->op != OP_UNKNOWN &&
		     site_at_probe(site, piece->node)->op == OP_UNKNOWN))
			return false;
	return true;
}

void plan_report_blind_spots(const struct plan *plan, struct report *report)
{
	size_t unread = plan->sites->unread_units;

	report_count(report, "unread_units", unread ? "unread DWARF units" : NULL, unread);
	if (plan->sites->blind_spot)
		report_text(report, "note", NULL, plan->sites->blind_spot);
}

struct report *plan_report_site(const struct plan *plan, struct report *table, size_t index,
				bool lists_all)
{
	static const char *const kinds[] = { "entry", "inlined", "inside" };
	const struct site *site = &plan->sites->all.items[index];
	struct report *row = report_row(table), *readable;

	report_number_if(site->address != 0, row, REPORT_ADDRESS, "address", "ADDRESS",
			 site->address);
	report_number_if(site->address != 0 && !site->skipped, row, REPORT_ADDRESS, "probe_address",
			 NULL, site->address + (uint64_t)site->probe_distance);
	report_text(row, "kind", "KIND", kinds[site->kind]);
	report_text(row, "name", "NAME", site->name);
	report_text(row, "function", "IN", site->function);
	report_text(row, "module", NULL, site->module);
	report_text(row, "source", NULL, site->source);
	report_text(row, NULL, "SOURCE", site->source ? basename(site->source) : "");
	report_text(row, "skipped", NULL, site->skipped);
	if (site->skipped)
		report_note(row, NULL, "skipped: %s", site->skipped);
	else if (site->probe_distance)
		report_note(row, NULL,
			    "probed %" PRId64 " bytes %s, since the site is a 5-byte nop",
			    imaxabs(site->probe_distance),
			    site->probe_distance < 0 ? "earlier" : "later");
	readable = report_add(row, REPORT_FIELDS, "args", "READABLE");
	for (size_t i = 0; i < plan->values.count; i++)
		if (strcmp(plan->values.items[i].name, "0") != 0)
			report_number(readable, REPORT_BOOL, plan->values.items[i].name, NULL,
				      plan->by_site[index].layout.slots[i].node->op != OP_UNKNOWN);
	if (lists_all && !plan->values.count)
		vector_for_each(variable, &site->scope.variables)
			if (variable->name)
				report_number(readable, REPORT_BOOL, variable->name, NULL,
					      variable_is_readable(variable) &&
						      is_ready_at_probe(site, variable));
	return row;
}
