/* A report's operations, events, sites and causes. JSON has all; text has the top ones. */
#include "preemptlat/report/events.h"
#include "preemptlat/report/stacks.h"
#include "preemptlat/report/summary.h"

#define WORTH_A_ROW 20
#define WORTH_A_STACK 3
/* Few, since their operations are in a table already; and none if victims need the room. */
#define MAX_EVENTS_SHOWN 3

static void add_totals(struct report *row, const struct event_totals *totals)
{
	report_duration(row, "max_ns", "MAX", totals->max_ns);
	report_duration(row, "total_ns", "TOTAL", totals->total_ns);
	report_count(row, "count", "COUNT", totals->count);
}

static struct report *add_operation(struct report *table, const struct operation *operation)
{
	struct report *row = report_row(table);

	add_totals(row, &operation->totals);
	report_text(row, "operation", "OPERATION", operation->name);
	report_text(row, "function", "FUNCTION", operation->function);
	report_event_task(row,
			  operation->example.is_in_task ? &operation->example.task
							: &(struct event_task){ 0 },
			  true);
	report_text(row, "caller", "CALLER", operation->example.caller);
	report_event_stack(row, &operation->example.stack);
	report_user_stack(row, &operation->example);
	report_text(row, "cgroup", NULL, operation->example.cgroup);
	return row;
}

/* Whether it took a fraction of the first one's time, or had far longer cases. */
static bool is_worth(const struct operation *operation, const struct operation *first,
		     unsigned int fraction)
{
	return operation->totals.total_ns >= first->totals.total_ns / fraction ||
	       operation->totals.max_ns / 4 > first->totals.max_ns;
}

static void add_operations(struct report *report, const char *key, const char *label,
			   const struct summary *summary)
{
	operation_list operations = culprits_ranked_operations(summary->culprits);
	struct report *all = report_add(report, REPORT_TABLE, key, NULL);
	struct report *top = report_add(report, REPORT_TABLE, NULL, label);

	for (size_t i = 0; i < operations.count; i++) {
		const struct operation *operation = operations.items[i];

		add_operation(all, operation);
		if (i >= preemptlat_options->top ||
		    (!preemptlat_options->top_is_given &&
		     !is_worth(operation, operations.items[0], WORTH_A_ROW)))
			continue;
		add_operation(top, operation);
		if (is_worth(operation, operations.items[0], WORTH_A_STACK))
			show_event_stacks(top->last, &operation->example, summary->shown_stacks);
	}
	vector_free(&operations);
}

static struct report *add_site(struct report *table, const struct culprit *site)
{
	struct report *row = report_row(table);

	add_totals(row, &site->totals);
	report_text(row, "kind", "KIND", kind_names[site->kind]);
	report_event_task(row, &site->task, true);
	report_text(row, "cause", "CAUSE", cause_names[site->cause]);
	report_text(row, "function", "FUNCTION", site->function);
	report_count(row, "rank_by_max", NULL, site->rank_by_max);
	report_count(row, "rank_by_total", NULL, site->rank_by_total);
	report_event_stack(row, &site->stack);
	return row;
}

/* Text has the sites only with --sort. */
static void add_sites(struct report *report, const char *key, const char *label,
		      const struct summary *summary)
{
	const char *sort = preemptlat_options->sort;
	culprit_list sites = culprits_ranked(summary->culprits, sort && !strcmp(sort, "total"));
	struct report *all = report_add(report, REPORT_TABLE, key, NULL);
	struct report *top = report_add(report, REPORT_TABLE, NULL, label);

	for (size_t i = 0; i < sites.count; i++) {
		add_site(all, sites.items[i]);
		if (sort && i < preemptlat_options->top)
			show_kernel_stack(add_site(top, sites.items[i]), &sites.items[i]->stack,
					  summary->shown_stacks);
	}
	vector_free(&sites);
}

static void add_worst(struct report *report, const struct summary *summary)
{
	const struct culprits *culprits = summary->culprits;
	struct report *all = report_add(report, REPORT_TABLE, "worst", NULL);
	struct report *top = report_add(report, REPORT_TABLE, NULL, "");
	size_t shown = preemptlat_options->top_is_given ? preemptlat_options->top
		       : summary->victims		? 0
							: MAX_EVENTS_SHOWN;

	for (size_t i = 0; i < culprits->worst.count; i++) {
		report_event_row(report_row(all), &culprits->worst.items[i]);
		if (i < shown)
			report_event_row(report_row(top), &culprits->worst.items[i]);
	}
}

/* Text has only the causes that are no code: the operations cover the others. */
static void add_causes(struct report *report, const struct culprits *culprits)
{
	struct report *all = report_add(report, REPORT_TABLE, "causes", NULL);
	struct report *others = report_add(report, REPORT_TABLE, NULL, "");

	for (enum cause cause = 0; cause < CAUSES; cause++) {
		struct report *row;

		if (!culprits->by_cause[cause].count)
			continue;
		row = report_row(all);
		add_totals(row, &culprits->by_cause[cause]);
		report_text(row, "cause", "CAUSE THAT IS NO CODE", cause_names[cause]);
		if (cause > CAUSE_HARDIRQ)
			report_copy(others, row);
	}
}

void summary_report_culprits(struct report *report, const struct summary *summary)
{
	add_operations(report, "operations", "", summary);
	add_causes(report, summary->culprits);
	add_worst(report, summary);
	add_sites(report, "sites", "Sites", summary);
}

void summary_report_whole_run(struct report *report, const struct summary *summary)
{
	add_operations(report, "run_operations", "Operations of the whole run", summary);
	add_sites(report, "run_sites", "Sites of the whole run", summary);
}
