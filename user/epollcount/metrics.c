/* Defines epollcount's Prometheus metrics, and fills them from totals and findings. */
#include "epollcount/metrics.h"

#include "epollcount/options.h"
#include "lib/base/alloc.h"
#include "lib/output/histogram.h"

static const struct metric calls = { "calls_total", METRIC_COUNTER,
				     "Epoll waits, by process name." };
static const struct metric results = { "results_total", METRIC_COUNTER,
				       "Waits that have returned, by result." };
static const struct metric events = { "events_total", METRIC_COUNTER,
				      "Events that epoll waits returned." };
static const struct metric waiting = { "waiting_seconds_total", METRIC_COUNTER,
				       "Time spent in epoll waits, including unfinished ones.",
				       true };
static const struct metric busy = {
	"busy_seconds_total", METRIC_COUNTER,
	"Time in which no thread was waiting in an event loop, summed over loops.", true
};
static const struct metric stretches = {
	"busy_stretch_seconds",
	METRIC_HISTOGRAM,
	"Time from the end of an event loop's wait to its next wait.",
	true,
	14,
	34
};
static const struct metric stalled = { "stall_seconds_total", METRIC_COUNTER,
				       "Time in stalls longer than --blocked, by where it went.",
				       true };
static const struct metric stalls = { "stalls_total", METRIC_COUNTER,
				      "Stalls longer than --blocked." };
static const struct metric found = { "findings_total", METRIC_COUNTER,
				     "Findings, each counted in every interval that has it." };
static const struct metric current = { "findings", METRIC_GAUGE,
				       "The findings of the last interval." };

void metrics_add_process(struct metrics *metrics, const char *comm, const struct totals *totals)
{
	static const struct {
		const char *name;
		enum epoll_counter counter;
	} outcomes[] = {
		{ "ready", COUNTER_READY },
		{ "timeout", COUNTER_TIMEOUTS },
		{ "empty", COUNTER_EMPTY_POLLS },
	};
	char name[COMM_SIZE + 1] = { 0 };
	struct labels labels = { "comm", memcpy(name, comm, COMM_SIZE) };
	uint64_t failed = 0;

	metrics_add(metrics, &calls, labels, totals_calls(totals));
	if (epollcount_options->count_only)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(outcomes); i++)
		metrics_add(metrics, &results,
			    (struct labels){ "comm", name, "result", outcomes[i].name },
			    totals->counters[outcomes[i].counter]);
	vector_for_each(error, &totals->errors)
		failed += error->count;
	metrics_add(metrics, &results, (struct labels){ "comm", name, "result", "error" }, failed);
	metrics_add(metrics, &events, labels, totals->counters[COUNTER_EVENTS]);
	metrics_add(metrics, &waiting, labels, totals->waiting_ns);
	metrics_add(metrics, &busy, labels, totals->busy_ns);
	metrics_observe_octaves(metrics, &stretches, labels, totals->buckets[TIME_BUSY],
				totals->counters[COUNTER_FIRST_TIME + TIME_BUSY]);
	if (epollcount_options->no_diagnosis)
		return;
	/* Prometheus's increase() would miss the first stall of a series that starts with it. */
	metrics_add(metrics, &stalls, labels, 0);
	for (size_t part = 0; part < TIME_PARTS; part++)
		metrics_add(metrics, &stalled,
			    (struct labels){ "comm", name, "cause", time_part_names[part] }, 0);
}

void metrics_add_stall(struct metrics *metrics, const struct stall *stall)
{
	char name[COMM_SIZE + 1] = { 0 };

	memcpy(name, (const char *)stall->loop->process->row->comm, COMM_SIZE);
	metrics_add(metrics, &stalls, (struct labels){ "comm", name }, stall->is_new);
	if (!stall->has_time)
		metrics_add(metrics, &stalled, (struct labels){ "comm", name, "cause", "unknown" },
			    stall->new_ns);
	for (size_t part = 0; part < TIME_PARTS; part++)
		metrics_add(metrics, &stalled,
			    (struct labels){ "comm", name, "cause", time_part_names[part] },
			    stall->new_parts[part]);
}

void metrics_add_findings(struct metrics *metrics, const struct findings *findings)
{
	/* Start every kind at zero, or Prometheus's increase() would miss its first finding. */
	for (const struct finding_kind *const *kind = finding_kinds; *kind; kind++)
		metrics_add(metrics, &found, (struct labels){ "kind", (*kind)->name }, 0);
	table_for_each(struct finding *, entry, &findings->all) {
		const struct finding *finding = *entry;

		metrics_add(metrics, &found, (struct labels){ "kind", finding->kind->name }, 1);
		metrics_add(metrics, &current,
			    (struct labels){ "kind", finding->kind->name, "comm", finding->comm },
			    1);
	}
}
