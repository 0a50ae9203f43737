/* A report's header: how its numbers were taken, and how many were over the threshold. */
#include <inttypes.h>

#include "lib/base/text.h"
#include "preemptlat/report/sentences.h"
#include "preemptlat/report/summary.h"

static void add_cpu_list(struct report *report, const struct cpu_set *cpus)
{
	struct report *list = report_add(report, REPORT_LIST, "cpus_not_watched", NULL);
	char *text = cpu_set_format(cpus);

	cpu_set_for_each(cpu, cpus)
		report_count(list, NULL, NULL, cpu);
	report_text(report, NULL, "CPUs not watched", text);
	free(text);
}

void summary_report_setup(struct report *report, const struct setup *setup)
{
	char *meaning = setup->engine->explain(setup);

	report_text(report, "measures", NULL, setup->engine->measures);
	report_number_if(setup->engine->has_period, report, REPORT_DURATION, "period_ns", NULL,
			 preemptlat_options->period_ns);
	report_text(report, "preemption_model", "preemption", model_name(setup->model));
	report_duration(report, "threshold_ns", "threshold", preemptlat_options->threshold_ns);
	add_cpu_list(report, &setup->not_watched);
	report_note(report, "meaning", "%s", meaning);
	free(meaning);
}

void summary_report_over_threshold(struct report *report, const struct summary *summary)
{
	const struct victim_rows *victims = summary->victims;
	uint64_t waits, events = summary->over_threshold;
	char *text;

	report_count(report, "over_threshold", victims ? NULL : "over threshold", events);
	if (!victims)
		return;
	waits = victims->total.over_threshold + victim_rows_still_waiting(victims);
	text = xasprintf("%" PRIu64 " wait%s, %" PRIu64 " kernel %s%s", waits, plural(waits),
			 events, summary->setup->engine->noun, plural(events));
	report_text(report, NULL, "over threshold", text);
	free(text);
	if (victims->max_ns)
		report_duration(report, NULL, "longest wait", victims->max_ns);
	if (summary->overdue.ns)
		report_duration(report, NULL, "timers overdue", summary->overdue.ns);
}
