#include "preemptlat/metrics.h"

#include "preemptlat/summary.h"

/* Two names, so that no query can add exact sections to sampled delays. From 1 us to 17 s. */
static const struct metric sections = {
	"section_seconds", METRIC_HISTOGRAM, "Every preempt-off and irq-off section.", true, 10, 34
};
static const struct metric delays = { "wakeup_delay_seconds",
				      METRIC_HISTOGRAM,
				      "The canary's delays, which are lower bounds of stalls.",
				      true,
				      10,
				      34 };
static const struct metric longest = { "longest_seconds", METRIC_GAUGE,
				       "The longest in the last interval.", true };
static const struct metric cases = { "cases_total", METRIC_COUNTER,
				     "Cases over the threshold, by cause." };
static const struct metric case_time = { "case_seconds_total", METRIC_COUNTER, "Their time.",
					 true };

void preemptlat_add_metrics(struct metrics *metrics, const struct report *report)
{
	const char *engine = report_find(report, "engine")->text;

	for (enum stall_kind kind = 0; kind < KINDS; kind++) {
		const struct report *histogram = report_find(report, kind_names[kind]);
		struct labels labels = { "kind", kind_names[kind] };

		if (histogram->kind == REPORT_UNKNOWN)
			continue;
		metrics_observe_all(metrics, !strcmp(engine, "trace") ? &sections : &delays, labels,
				    histogram);
		metrics_add(metrics, &longest,
			    (struct labels){ "kind", kind_names[kind], "engine", engine },
			    report_number_at(histogram, "max_ns"));
	}
	/* From zero, or increase() would miss each one's first case. */
	for (enum cause cause = 0; cause < CAUSES; cause++) {
		struct labels labels = { "cause", cause_names[cause], "engine", engine };

		metrics_add(metrics, &cases, labels, 0);
		metrics_add(metrics, &case_time, labels, 0);
	}
	report_for_each(row, report_find(report, "causes")) {
		struct labels labels = { "cause", report_find(row, "cause")->text, "engine",
					 engine };

		metrics_add(metrics, &cases, labels, report_number_at(row, "count"));
		metrics_add(metrics, &case_time, labels, report_number_at(row, "total_ns"));
	}
}
