/* The histograms of a report. JSON has every CPU; text has what fits on a screen. */
#include "lib/output/histogram.h"
#include "preemptlat/report/summary.h"

static void add_buckets(struct report *parent, const char *label,
			const struct cpu_interval *interval)
{
	if (interval->linear)
		report_linear_buckets(parent, label, interval->linear->counts, LINEAR_BUCKETS + 1,
				      preemptlat_options->linear_width_ns);
	else
		report_histogram_buckets(parent, label, &interval->histogram,
					 preemptlat_options->per_cpu ? 0 : HISTOGRAM_LINES);
}

static void merge(struct cpu_interval *all, const struct cpu_interval *one)
{
	histogram_merge(&all->histogram, &one->histogram);
	for (size_t i = 0; all->linear && i <= LINEAR_BUCKETS; i++)
		all->linear->counts[i] += one->linear->counts[i];
}

static uint64_t add_kind(struct report *parent, const struct setup *setup,
			 const struct snapshot *snapshot, enum latency_kind kind)
{
	struct cpu_interval all = { .linear = snapshot->seen_linear
						      ? xcalloc(1, sizeof(*all.linear))
						      : NULL };
	struct report *list;

	for (unsigned int cpu = 0; cpu < snapshot->cpu_count; cpu++)
		merge(&all, snapshot_of(snapshot, cpu, kind));
	report_histogram_summary(parent, &all.histogram);
	add_buckets(parent, "", &all);
	list = report_add(parent, REPORT_LIST, "cpus",
			  preemptlat_options->per_cpu && cpu_set_count(&setup->watched) > 1 ? ""
											    : NULL);
	for (unsigned int cpu = 0; cpu < snapshot->cpu_count; cpu++) {
		const struct cpu_interval *interval = snapshot_of(snapshot, cpu, kind);
		struct report *row;

		/* The trace engine also sees a CPU that came online after the start. */
		if (!cpu_set_has(&setup->watched, cpu) && !histogram_count(&interval->histogram))
			continue;
		row = report_row(list);
		report_count(row, "cpu", "CPU", cpu);
		report_histogram_summary(row, &interval->histogram);
		add_buckets(row, "", interval);
	}
	free(all.linear);
	return all.histogram.max_ns;
}

uint64_t summary_report_histograms(struct report *report, const struct setup *setup,
				   const struct snapshot *snapshot)
{
	uint64_t longest = 0, max_ns;

	for (enum latency_kind kind = 0; kind < KINDS; kind++) {
		if (!setup->measures[kind]) {
			report_add(report, REPORT_UNKNOWN, kind_names[kind], NULL);
			continue;
		}
		max_ns = add_kind(report_add(report, REPORT_OBJECT, kind_names[kind],
					     setup->engine->headings[kind]),
				  setup, snapshot, kind);
		if (max_ns > longest)
			longest = max_ns;
	}
	return longest;
}
