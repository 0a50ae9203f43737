/* Defines the latency event metrics, and feeds them from each interval's snapshot and culprits. */
#include "preemptlat/report/metrics.h"

#include "lib/output/histogram.h"

static const struct metric longest = { "longest_seconds", METRIC_GAUGE,
				       "The longest latency in the last interval.", true };
static const struct metric event_count = { "cases_total", METRIC_COUNTER,
					   "Latency events (over the threshold), by cause." };
static const struct metric event_time = { "case_seconds_total", METRIC_COUNTER,
					  "Total length of the latency events, by cause.", true };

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

void metrics_add_interval(struct metrics *metrics, const struct setup *setup,
			  const struct snapshot *snapshot, const struct culprits *culprits)
{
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
