/* A report's victims: the histogram of all their waits, and a row for each thread. */
#include "lib/output/histogram.h"
#include "preemptlat/report/events.h"
#include "preemptlat/report/stacks.h"
#include "preemptlat/report/summary.h"

#define MAX_VICTIMS_REPORTED 1000

static void add_counts(struct report *parent, const struct wait_counts *counts, uint64_t max_ns,
		       bool as_row)
{
	report_duration(parent, "max_ns", as_row ? NULL : "max", max_ns);
	report_duration(parent, "total_ns", as_row ? "TOTAL" : "total", counts->total_ns);
	report_count(parent, "count", as_row ? "WAITS" : "count", wait_counts_total(counts));
	report_count(parent, "preempted", as_row ? NULL : "after preemption", counts->preempted);
	report_count(parent, "over_threshold", NULL, counts->over_threshold);
	report_octave_buckets(parent, as_row ? NULL : "", counts->octaves,
			      preemptlat_options->per_cpu ? 0 : HISTOGRAM_LINES);
}

static struct report *add_victim(struct report *table, const struct victim_row *victim)
{
	struct report *row = report_row(table);
	const struct victim_wait *worst = victim_row_worst(victim);

	report_id(row, "pid", "PID", victim->name.pid);
	report_id(row, "tid", "TID", victim->name.tid);
	report_comm(row, "comm", "COMM", victim->name.comm);
	report_wait_length(row, "MAX", victim->max_ns, worst);
	add_counts(row, &victim->counts, victim->max_ns, true);
	report_wait_time(row, worst);
	report_wait_details(row, worst, true);
	return row;
}

void summary_report_victims(struct report *report, const struct summary *summary)
{
	const struct victim_rows *rows = summary->victims;
	struct report *waits, *all, *top;
	victim_list victims;

	if (!rows) {
		report_add(report, REPORT_UNKNOWN, "waits", NULL);
		report_add(report, REPORT_UNKNOWN, "victims", NULL);
		return;
	}
	waits = report_add(report, REPORT_OBJECT, "waits", "Victims' waits for a CPU");
	add_counts(waits, &rows->total, rows->max_ns, false);
	report_count(waits, "still_waiting", NULL, victim_rows_still_waiting(rows));
	report_duration(waits, "timers_overdue_ns", NULL, summary->overdue.ns);
	all = report_add(report, REPORT_TABLE, "victims", NULL);
	top = report_add(report, REPORT_TABLE, NULL, "Victims, each with its longest wait");
	victims = victim_rows_ranked(rows);
	for (size_t i = 0; i < victims.count && i < MAX_VICTIMS_REPORTED; i++) {
		const struct victim_wait *worst = victim_row_worst(victims.items[i]);
		struct report *row =
			i < preemptlat_options->top ? add_victim(top, victims.items[i]) : NULL;

		add_victim(all, victims.items[i]);
		if (row && worst && worst->cause == WAITED_FOR_SECTION &&
		    worst->record.ns >= rows->max_ns / 2)
			show_event_stacks(row, &worst->section, summary->shown_stacks);
	}
	vector_free(&victims);
}
