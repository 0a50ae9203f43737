#include "epollcount/metrics.h"

#include "base/alloc.h"

static const struct metric calls = { "calls_total", METRIC_COUNTER,
				     "Epoll waits, by process name." };
static const struct metric results = { "results_total", METRIC_COUNTER,
				       "Waits that have returned, by result." };
static const struct metric events = { "events_total", METRIC_COUNTER,
				      "The events that they returned." };
static const struct metric waiting = { "waiting_seconds_total", METRIC_COUNTER,
				       "Time in waits, open ones included.", true };
static const struct metric busy = {
	"busy_seconds_total", METRIC_COUNTER,
	"Time with no thread in a loop's wait, open stretches included.", true
};
static const struct metric stretches = {
	"busy_stretch_seconds", METRIC_HISTOGRAM, "A loop's stretches between waits.", true, 14, 34
};
static const struct metric found = { "findings_total", METRIC_COUNTER,
				     "Findings, each counted in every interval that has it." };
static const struct metric current = { "findings", METRIC_GAUGE,
				       "The findings of the last interval." };

static void add_process(struct metrics *metrics, const struct report *row)
{
	static const char *const outcomes[][2] = {
		{ "ready", "ready" },
		{ "timeouts", "timeout" },
		{ "empty_polls", "empty" },
	};
	const struct report *errors = report_find(row, "errors");
	struct labels labels = { "comm", report_find(row, "comm")->text };
	struct labels outcome = { labels.name, labels.value, "result" };
	uint64_t failed = 0;

	metrics_add(metrics, &calls, labels, report_number_at(row, "calls"));
	if (errors->kind == REPORT_UNKNOWN)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(outcomes); i++) {
		outcome.second_value = outcomes[i][1];
		metrics_add(metrics, &results, outcome, report_number_at(row, outcomes[i][0]));
	}
	report_for_each(error, errors)
		failed += error->number;
	outcome.second_value = "error";
	metrics_add(metrics, &results, outcome, failed);
	metrics_add(metrics, &events, labels, report_number_at(row, "events"));
	metrics_add(metrics, &waiting, labels, report_number_at(row, "wait_ns"));
	metrics_add(metrics, &busy, labels, report_number_at(row, "busy_ns"));
	metrics_observe_all(metrics, &stretches, labels, report_find(row, "busy"));
}

void epollcount_add_metrics(struct metrics *metrics, const struct report *report)
{
	static const char *const kinds[] = { "spin",	  "stale_fd",	  "busy_poll",
					     "blocked",	  "saturated",	  "herd",
					     "imbalance", "idle_wakeups", "eintr_storm" };
	const struct report *findings = report_find(report, "findings");

	report_for_each(row, report_find(report, "processes"))
		add_process(metrics, row);
	/* From zero, or increase() would miss each one's first. */
	for (size_t i = 0; findings->kind != REPORT_UNKNOWN && i < ARRAY_SIZE(kinds); i++)
		metrics_add(metrics, &found, (struct labels){ "kind", kinds[i] }, 0);
	report_for_each(finding, findings) {
		struct labels labels = { "kind", report_find(finding, "kind")->text };

		metrics_add(metrics, &found, labels, 1);
		labels.second_name = "comm";
		labels.second_value = report_find(finding, "comm")->text;
		metrics_add(metrics, &current, labels, 1);
	}
}
