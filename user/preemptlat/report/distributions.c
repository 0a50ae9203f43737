/* The histograms of a report. JSON has every CPU; text has what fits on a screen. */
#include "lib/output/histogram.h"
#include "preemptlat/report/summary.h"

#define MAX_CPUS_WITH_BARS 4
#define MAX_CPUS_IN_TABLE 8

struct cpu_row {
	unsigned int cpu;
	const struct cpu_interval *interval;
};

static void add_buckets(struct report *parent, const char *label,
			const struct cpu_interval *interval)
{
	if (interval->linear)
		report_linear_buckets(parent, label, interval->linear->counts, LINEAR_BUCKETS + 1,
				      preemptlat_options->linear_width_ns);
	else
		report_histogram_buckets(parent, label, &interval->histogram);
}

static void add_cpu(struct report *list, const struct cpu_row *cpu, const char *bars_label)
{
	struct report *row = report_row(list);

	report_count(row, "cpu", "CPU", cpu->cpu);
	report_histogram_summary(row, &cpu->interval->histogram);
	add_buckets(row, bars_label, cpu->interval);
}

static int longest_first(const void *left, const void *right)
{
	const struct cpu_row *a = left, *b = right;

	return COMPARE(b->interval->histogram.max_ns, a->interval->histogram.max_ns)
		       ?: COMPARE(a->cpu, b->cpu);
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
	VECTOR(struct cpu_row) rows = { 0 };
	struct report *list;
	bool with_bars;

	for (unsigned int cpu = 0; cpu < snapshot->cpu_count; cpu++) {
		const struct cpu_interval *interval = snapshot_of(snapshot, cpu, kind);

		/* The trace engine also sees a CPU that came online after the start. */
		if (cpu_set_has(&setup->watched, cpu) || histogram_count(&interval->histogram))
			*vector_push(&rows) = (struct cpu_row){ cpu, interval };
		merge(&all, interval);
	}
	with_bars = preemptlat_options->per_cpu || rows.count <= MAX_CPUS_WITH_BARS;
	report_histogram_summary(parent, &all.histogram);
	add_buckets(parent, "", &all);
	list = report_add(parent, REPORT_LIST, "cpus", with_bars && rows.count > 1 ? "" : NULL);
	vector_for_each(row, &rows)
		add_cpu(list, row, "");
	if (!with_bars) {
		list = report_add(parent, REPORT_TABLE, NULL,
				  "The CPUs with the highest latency (--per-cpu shows all)");
		vector_sort(&rows, longest_first);
		for (size_t i = 0; i < rows.count && i < MAX_CPUS_IN_TABLE; i++)
			add_cpu(list, &rows.items[i], NULL);
	}
	vector_free(&rows);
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
