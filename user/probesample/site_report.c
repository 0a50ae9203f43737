/* Describes a site: where its probe is, what it costs, and which values can be read there. */
#include "probesample/site_report.h"

#include <inttypes.h>

#include "lib/symbols/demangle.h"

static const struct {
	const char *key, *remark;
} caveats[] = {
	[COUNT_IS_OF_LOOP_HEAD] = { "loop_head", "this is also the head of a loop, so its hits are "
						 "that loop's rounds, and not calls" },
	[COUNT_IS_OF_HOISTED] = { "hoisted",
				  "this was moved out of a loop that has the rest of the "
				  "copy, so one hit can stand for any number of calls" },
	[COUNT_IS_OF_SYSTEM_CALL_RETURNS] = { "after_system_call",
					      "this is probed after its system call, so a fork "
					      "counts twice, and an exit or exec not at all" },
	[COUNT_IS_OF_ROUNDS] = { "in_loop", "this is in a loop that may be unrolled or vectorised, "
					    "so one hit can stand for several calls" },
	[COUNT_IS_OF_OPTIMISED_CODE] = { "optimised",
					 "the compiler may have merged or moved this code, so its "
					 "hits can be fewer or more than its calls" },
	[COUNT_IS_OF_SHARED_CODE] = { "shared_code", "its hits include the calls of" },
};

static bool is_ready_at(const struct probe_position *position, const struct variable *variable)
{
	const struct place *place = &variable->place;

	for (const struct piece *piece = place->pieces; piece < place->pieces + place->count;
	     piece++)
		if ((piece->is_address && position->changes_memory) ||
		    !position_preserves(position, piece->node))
			return false;
	return true;
}

void report_blind_spots(const struct plan *plan, struct report *report)
{
	size_t unread = plan->sites->unread_units;

	report_count(report, "unread_units", unread ? "unread DWARF units" : NULL, unread);
	if (plan->sites->blind_spot)
		report_text(report, "note", NULL, plan->sites->blind_spot);
}

static void report_returns(const struct plan *plan, struct report *row, const struct site *site)
{
	const char *probe = plan->sites->path ? "uretprobe" : "kretprobe";
	const char *way = site->skipped			   ? NULL
			  : site->returns.replaces_address ? probe
			  : site->returns.may_be_missed	   ? "callers"
							   : "exits";
	size_t exits = 0;

	vector_for_each(point, &site->returns.exits)
		exits += point->kind <= EXIT_IN_CALLER;
	report_text(row, "returns_by", "RETURNS BY", way);
	report_count(row, "exits", NULL, exits);
	report_text(row, "unfollowed", NULL, site->returns.unfollowed);
}

static void report_remark(struct report *row, const struct site *site, bool is_listed)
{
	if (site->skipped)
		report_note(row, NULL, "skipped: %s", site->skipped);
	else if (site->count_caveat == COUNT_IS_OF_SHARED_CODE)
		report_note(row, NULL, "%s %s, which has the same code",
			    caveats[site->count_caveat].remark, demangled(site->shares_code_with));
	else if (site->count_caveat)
		report_note(row, NULL, "%s", caveats[site->count_caveat].remark);
	else if (site->returns.unfollowed && is_listed)
		report_note(row, NULL, "%s", site->returns.unfollowed);
	else if (site->nearest.distance < 0)
		report_note(row, NULL,
			    "probed %" PRId64
			    " bytes earlier, since no probe may go on its instruction",
			    -site->nearest.distance);
}

static void report_readable(const struct plan *plan, struct report *row, size_t index,
			    bool lists_all)
{
	struct report *readable = report_add(row, REPORT_FIELDS, "args", "READABLE");
	const struct site *site = &plan->sites->all.items[index];

	for (size_t i = 0; i < plan->values.count; i++)
		if (strcmp(plan->values.items[i].name, "0") != 0 &&
		    !plan->values.items[i].stack_key)
			report_number(readable, REPORT_BOOL, plan->values.items[i].name, NULL,
				      plan->by_site[index].layout.slots[i].node->op != OP_UNKNOWN);
	if (lists_all && !plan->values.count)
		vector_for_each(variable, &site->scope.variables)
			if (variable->name && scope_find(&site->scope, variable->name) == variable)
				report_number(readable, REPORT_BOOL, variable->name, NULL,
					      variable_is_readable(variable) &&
						      is_ready_at(&site->nearest, variable));
}

struct report *report_site_row(const struct plan *plan, struct report *table, size_t index,
			       bool lists_all)
{
	static const char *const kinds[] = { "entry", "inlined", "inside", "tracepoint", "usdt" };
	const struct site *site = &plan->sites->all.items[index];
	/* Tracepoints, which have no address, come first. */
	bool has_code = plan->sites->all.items[plan->sites->all.count - 1].kind != SITE_TRACEPOINT;
	struct report *row = report_row(table);

	report_number_if(site->address != 0, row, REPORT_ADDRESS, "address",
			 has_code ? "ADDRESS" : NULL, site->address);
	report_number_if(site->address != 0 && !site->skipped, row, REPORT_ADDRESS, "probe_address",
			 NULL, site->address + (uint64_t)site->probe.distance);
	report_text(row, "kind", "KIND", kinds[site->kind]);
	report_text(row, "name", NULL, demangled(site->name));
	report_text(row, "signature", "NAME", site->signature);
	report_text(row, "function", has_code ? "IN" : NULL, demangled(site->function));
	report_text(row, "symbol", NULL, site->function);
	report_text(row, "module", NULL, site->module);
	report_text(row, "source", NULL, site->source);
	report_text(row, NULL, has_code ? "SOURCE" : NULL,
		    site->source ? basename(site->source) : "");
	report_number_if(plan->sites->path && !site->skipped, row, REPORT_BOOL, "stepped",
			 plan->sites->path && lists_all ? "STEPPED" : NULL, site->probe.is_stepped);
	report_text(row, "count_caveat", NULL, caveats[site->count_caveat].key);
	report_text(row, "shares_code_with", NULL,
		    site->shares_code_with ? demangled(site->shares_code_with) : NULL);
	report_text(row, "skipped", NULL, site->skipped);
	if (plan->at_return)
		report_returns(plan, row, site);
	report_remark(row, site, lists_all);
	report_readable(plan, row, index, lists_all);
	return row;
}
