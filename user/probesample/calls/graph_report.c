/* Lists the functions within the depth, with the reason for each that has no hook. */
#include "probesample/calls/graph_report.h"

#include "lib/symbols/demangle.h"

static int nearest_first(const void *left, const void *right)
{
	const struct callee *a = *(struct callee *const *)left, *b = *(struct callee *const *)right;

	return COMPARE(a->depth, b->depth) ?: strcmp(a->name, b->name) ?: COMPARE(a->address, b->address);
}

static size_t count_hooked(const struct call_graph *graph)
{
	size_t count = 0;

	for (size_t i = graph->sites->all.count; i < graph->hooked.count; i++)
		count += !graph->hooked.items[i]->exclusion;
	return count;
}

static void add_callee(struct report *table, const struct call_graph *graph,
		       const struct callee *callee)
{
	const struct elf_file *file = callee->unit ? callee->unit->code.file : NULL;
	const char *object = file ? file->path_in_root ?: file->path : callee->module;
	struct report *row = report_row(table);

	report_number_if(callee->depth <= graph->request.depth, row, REPORT_COUNT, "depth", "DEPTH",
			 callee->depth);
	report_number(row, REPORT_BOOL, "hooked", NULL, !callee->exclusion);
	report_text(row, "reason", NULL, exclusion_names[callee->exclusion]);
	report_text(row, NULL, "HOOKED", exclusion_names[callee->exclusion] ? "no" : "yes");
	report_text(row, NULL, "WHY NOT", exclusion_names[callee->exclusion] ?: "");
	report_count(row, "indirect_calls", "INDIRECT CALLS", callee->indirect_calls.count);
	report_number_if(callee->unit, row, REPORT_ADDRESS, "address", NULL, callee->address);
	report_text(row, "object", NULL, object);
	report_text(row, NULL, "IN", object ? basename(object) : "");
	report_text(row, "function", "FUNCTION", demangled(callee->name));
}

void report_callees(struct report *report, const struct call_graph *graph)
{
	VECTOR(struct callee *) sorted = { 0 };
	struct report *table;

	table_for_each(struct callee, callee, &graph->all)
		if (callee->depth <= graph->request.depth || callee->is_wanted)
			*vector_push(&sorted) = callee;
	vector_sort(&sorted, nearest_first);
	report_count(report, "hooked_functions", "callees to hook", count_hooked(graph));
	table = report_add(report, REPORT_TABLE, "callees", "");
	vector_for_each(callee, &sorted)
		add_callee(table, graph, *callee);
	vector_free(&sorted);
}

void report_call_trace(struct report *report, const struct tree_writer *trees,
		       uint64_t skipped_hooks, uint64_t overhead_ns)
{
	const struct call_graph *graph = trees->graph;
	struct report *object = report_add(report, REPORT_OBJECT, "call_trace", "");
	const struct tree_counts *counts = &trees->counts;

	report_count(object, "depth", NULL, graph->request.depth);
	report_text(object, "attached_by", NULL,
		    graph->request.has_sessions ? "session"
		    : graph->request.has_links	? "multi"
						: "single");
	report_count(object, "hooked_functions", "hooked functions", count_hooked(graph));
	report_count(object, "hooked_indirect_calls", "indirect calls", graph->indirect_probes);
	report_count(object, "calls", "calls seen", counts->calls);
	report_count(object, "folded_calls", counts->folded ? "folded" : NULL, counts->folded);
	report_count(object, "skipped_hooks", skipped_hooks ? "hooks skipped, in any task" : NULL,
		     skipped_hooks);
	report_duration(object, "overhead_per_call_ns", "each adds at least", overhead_ns);
}
