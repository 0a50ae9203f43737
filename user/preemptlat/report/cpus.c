/* A report's CPUs: their steal time, what the passive engine saw of them, and the worst in text. */
#include "preemptlat/report/summary.h"

#define MAX_CPUS_SHOWN 4

struct cpu_row {
	unsigned int cpu;
	uint64_t max_ns[KINDS];
};

static uint64_t at_most(uint64_t value, uint64_t limit)
{
	return value < limit ? value : limit;
}

static void add_cpu(struct report *table, const struct summary *summary, const struct cpu_row *cpu)
{
	static const char *const labels[KINDS] = { "PREEMPT MAX", "IRQ MAX" };
	const struct cpu_time *time = &summary->times[cpu->cpu];
	bool is_passive = summary->setup->engine->is_passive;
	uint64_t whole = summary->duration_ns;
	struct report *row = report_row(table);

	report_count(row, "cpu", "CPU", cpu->cpu);
	for (enum latency_kind kind = 0; kind < KINDS; kind++)
		if (summary->setup->measures[kind])
			report_duration(row, NULL, labels[kind], cpu->max_ns[kind]);
	report_duration(row, "steal_ns", "STEAL", time->steal_ns);
	report_duration(row, "idle_ns", NULL, at_most(time->idle_ns, whole));
	report_number_if(is_passive, row, REPORT_DURATION, "preempt_observed_ns", NULL,
			 at_most(time->contended_ns, whole));
	report_number_if(is_passive, row, REPORT_DURATION, "irq_observed_ns", NULL,
			 at_most(time->ticking_ns, whole));
	if (!is_passive)
		return;
	report_share(row, NULL, "IDLE", at_most(time->idle_ns, whole), whole);
	report_share(row, NULL, "PREEMPT SEEN", at_most(time->contended_ns, whole), whole);
	report_share(row, NULL, "IRQ SEEN", at_most(time->ticking_ns, whole), whole);
}

static uint64_t longest_of(const struct cpu_row *row)
{
	return row->max_ns[row->max_ns[KIND_IRQ] > row->max_ns[KIND_PREEMPT] ? KIND_IRQ
									     : KIND_PREEMPT];
}

static int longest_first(const void *left, const void *right)
{
	const struct cpu_row *a = left, *b = right;

	return COMPARE(longest_of(b), longest_of(a)) ?: COMPARE(a->cpu, b->cpu);
}

void summary_report_cpus(struct report *report, const struct summary *summary,
			 const struct snapshot *snapshot)
{
	const struct setup *setup = summary->setup;
	size_t shown = preemptlat_options->per_cpu ? SIZE_MAX : MAX_CPUS_SHOWN,
	       count = cpu_set_count(&setup->watched);
	struct report *all = report_add(report, REPORT_TABLE, "cpus", NULL);
	struct report *worst = report_add(
		report, REPORT_TABLE, NULL,
		count > shown ? "The CPUs with the highest latency (--per-cpu shows all)" : "");
	VECTOR(struct cpu_row) rows = { 0 };

	cpu_set_for_each(cpu, &setup->watched) {
		struct cpu_row *row = vector_push(&rows);

		row->cpu = cpu;
		for (enum latency_kind kind = 0; snapshot && kind < KINDS; kind++)
			row->max_ns[kind] = snapshot_of(snapshot, cpu, kind)->histogram.max_ns;
		add_cpu(all, summary, row);
	}
	if (count > shown)
		vector_sort(&rows, longest_first);
	for (size_t i = 0; (count > 1 || setup->engine->is_passive) && i < rows.count && i < shown;
	     i++)
		add_cpu(worst, summary, &rows.items[i]);
	vector_free(&rows);
}
