/* A report's events, sites and causes. JSON has all; text has the top ones, each stack once. */
#include "preemptlat/report/summary.h"

static bool is_first_showing(struct table *shown, const struct latency_event *event)
{
	const void *key[] = { kind_names[event->kind], event->function };
	bool is_new;

	table_get(shown, key, sizeof(key), 0, &is_new);
	return is_new;
}

static void add_totals(struct report *row, const struct event_totals *totals)
{
	report_duration(row, "max_ns", "MAX", totals->max_ns);
	report_duration(row, "total_ns", "TOTAL", totals->total_ns);
	report_count(row, "count", "COUNT", totals->count);
}

static void add_site(struct report *table, const struct culprit *site, bool show_stack)
{
	struct report *row = report_row(table);

	add_totals(row, &site->totals);
	report_text(row, "kind", "KIND", kind_names[site->worst.kind]);
	event_report_task(row, &site->worst, true);
	report_text(row, "cause", "CAUSE", cause_names[site->worst.cause]);
	report_text(row, "function", "FUNCTION", site->worst.function);
	report_count(row, "rank_by_max", NULL, site->rank_by_max);
	report_count(row, "rank_by_total", NULL, site->rank_by_total);
	event_report_stack(row, &site->worst, show_stack);
}

static void add_sites(struct report *report, const char *key, const char *label,
		      const struct culprits *culprits, bool by_total, struct table *shown)
{
	culprit_list sites = culprits_ranked(culprits, by_total);
	struct report *all = report_add(report, REPORT_TABLE, key, NULL);
	struct report *top = report_add(report, REPORT_TABLE, NULL, label);

	for (size_t i = 0; i < sites.count; i++) {
		if (key)
			add_site(all, sites.items[i], false);
		if (i < preemptlat_options->top)
			add_site(top, sites.items[i],
				 is_first_showing(shown, &sites.items[i]->worst));
	}
	vector_free(&sites);
}

static bool sorts_by_total(void)
{
	return !strcmp(preemptlat_options->sort, "total");
}

void summary_report_sites(struct report *report, const char *key, const char *label,
			  const struct culprits *culprits)
{
	struct table shown = { 0 };

	add_sites(report, key, label, culprits, sorts_by_total(), &shown);
	table_clear(&shown, NULL);
}

static void add_causes(struct report *report, const struct culprits *culprits)
{
	struct report *table = report_add(report, REPORT_TABLE, "causes", "Causes");

	for (enum cause cause = 0; cause < CAUSES; cause++) {
		struct report *row;

		if (!culprits->by_cause[cause].count)
			continue;
		row = report_row(table);
		add_totals(row, &culprits->by_cause[cause]);
		report_text(row, "cause", "CAUSE", cause_names[cause]);
	}
}

void summary_report_culprits(struct report *report, const struct culprits *culprits)
{
	static const char *const labels[] = { "Sites by longest event", "Sites by total time" };
	struct report *all = report_add(report, REPORT_TABLE, "worst", NULL);
	struct report *top = report_add(report, REPORT_TABLE, NULL, "Longest latency events");
	bool by_total = sorts_by_total();
	struct table shown = { 0 };

	for (size_t i = 0; i < culprits->worst.count; i++) {
		const struct latency_event *event = &culprits->worst.items[i];

		event_report(report_row(all), event, true, false);
		if (i < preemptlat_options->top)
			event_report(report_row(top), event, true, is_first_showing(&shown, event));
	}
	add_sites(report, "sites", labels[by_total], culprits, by_total, &shown);
	if (table_count(&culprits->sites) > 1)
		add_sites(report, NULL, labels[!by_total], culprits, !by_total, &shown);
	add_causes(report, culprits);
	table_clear(&shown, NULL);
}
