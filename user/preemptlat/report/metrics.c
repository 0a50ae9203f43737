/* Defines the latency event metrics, and feeds them from each interval's snapshot and culprits. */
#include "preemptlat/report/metrics.h"

#include "lib/output/histogram.h"

static const struct metric longest = { "longest_seconds", METRIC_GAUGE,
				       "The longest latency in the last interval.", true };
static const struct metric event_count = { "cases_total", METRIC_COUNTER,
					   "Latency events (over the threshold), by cause." };
static const struct metric event_time = { "case_seconds_total", METRIC_COUNTER,
					  "Total length of the latency events, by cause.", true };

static const struct metric operation_count = { "operation_cases_total", METRIC_COUNTER,
					       "Latency events, by what the kernel was doing." };
static const struct metric operation_time = {
	"operation_seconds_total", METRIC_COUNTER,
	"Time in latency events, by what the kernel was doing.", true
};
static const struct metric victim_waits =
	LATENCY_HISTOGRAM("victim_wait_seconds", "The victims' waits for a CPU.");
static const struct metric victim_longest = {
	"victim_longest_wait_seconds", METRIC_GAUGE,
	"The longest wait of a victim in the last interval, under its cause.", true
};

static void add_victims(struct metrics *metrics, const struct victim_rows *rows)
{
	victim_list victims = victim_rows_ranked(rows);
	const struct victim_wait *worst = victims.count ? victim_row_worst(victims.items[0]) : NULL;

	/* Longest first, since a label has room for only so many values. */
	vector_for_each(victim, &victims) {
		char comm[COMM_SIZE + 1] = "";

		memcpy(comm, (*victim)->name.comm, COMM_SIZE);
		metrics_observe_octaves(metrics, &victim_waits, (struct labels){ "comm", comm },
					(*victim)->counts.octaves, (*victim)->counts.total_ns);
	}
	metrics_observe_octaves(metrics, &victim_waits, (struct labels){ "comm", OTHER_CODE },
				rows->dropped.octaves, rows->dropped.total_ns);
	metrics_add(metrics, &victim_longest,
		    (struct labels){ "cause", worst ? victim_wait_cause_name(worst) : NULL },
		    rows->max_ns);
	vector_free(&victims);
}

static void add_operations(struct metrics *metrics, const struct engine *engine,
			   const struct culprits *culprits)
{
	operation_list operations = culprits_ranked_operations(culprits);

	vector_for_each(operation, &operations) {
		struct labels labels = { "operation", (*operation)->name, "engine", engine->name };

		metrics_add(metrics, &operation_count, labels, (*operation)->totals.count);
		metrics_add(metrics, &operation_time, labels, (*operation)->totals.total_ns);
	}
	vector_free(&operations);
}

static void add_kind(struct metrics *metrics, const struct engine *engine,
		     const struct snapshot *snapshot, enum latency_kind kind)
{
	struct histogram all = { 0 };

	for (size_t cpu = 0; cpu < snapshot->cpu_count; cpu++)
		histogram_merge(&all, &snapshot_of(snapshot, cpu, kind)->histogram);
	metrics_observe_histogram(metrics, &engine->histogram,
				  (struct labels){ "kind", kind_names[kind] }, &all);
	metrics_add(metrics, &longest,
		    (struct labels){ "kind", kind_names[kind], "engine", engine->name },
		    all.max_ns);
}

void metrics_add_interval(struct metrics *metrics, const struct summary *summary,
			  const struct snapshot *snapshot)
{
	const struct culprits *culprits = summary->culprits;
	const struct setup *setup = summary->setup;

	add_operations(metrics, setup->engine, culprits);
	if (summary->victims)
		add_victims(metrics, summary->victims);
	for (enum latency_kind kind = 0; kind < KINDS; kind++)
		if (setup->measures[kind])
			add_kind(metrics, setup->engine, snapshot, kind);
	/* Zeros too, or Prometheus's increase() would miss the first event of each cause. */
	for (enum cause cause = 0; cause < CAUSES; cause++) {
		struct labels labels = { "cause", cause_names[cause], "engine",
					 setup->engine->name };

		metrics_add(metrics, &event_count, labels, culprits->by_cause[cause].count);
		metrics_add(metrics, &event_time, labels, culprits->by_cause[cause].total_ns);
	}
}
