/* The parts of a report that are sentences: what the numbers mean, and what to make of them. */
#include <inttypes.h>

#include "lib/base/text.h"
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
	report_number_if(setup->engine->is_sampled, report, REPORT_DURATION, "period_ns", NULL,
			 preemptlat_options->period_ns);
	report_text(report, "preemption_model", "preemption", model_name(setup->model));
	report_duration(report, "threshold_ns", "threshold", preemptlat_options->threshold_ns);
	add_cpu_list(report, &setup->not_watched);
	report_note(report, "meaning", "%s", meaning);
	free(meaning);
}

static char *describe_blame(const struct latency_event *event)
{
	const char *function = event->function ?: "code with no name";
	const struct task_info *task = &event->task;

	switch (event->cause) {
	case CAUSE_KERNEL_CODE:
		return xasprintf("in %s, run by %.16s", function, task->comm);
	case CAUSE_SOFTIRQ:
	case CAUSE_HARDIRQ:
		return xasprintf("in a %s%s%s", cause_names[event->cause],
				 event->function ? ", " : "", event->function ?: "");
	case CAUSE_HIGHER_PRIORITY_TASK:
		return xasprintf("because %.16s ran at the canary's priority or above", task->comm);
	case CAUSE_RT_THROTTLING:
		return xstrdup("because real-time tasks had used up their share of the CPU");
	case CAUSE_IDLE_EXIT:
		return xstrdup("while it woke from idle");
	default:
		return xstrdup("by no code on it: probably the hypervisor or firmware");
	}
}

static void add_costliest(struct report *lines, const struct culprits *culprits)
{
	culprit_list sites = culprits_ranked(culprits, true);

	if (sites.count) {
		const struct culprit *site = sites.items[0];

		report_note(lines, NULL, "The code that cost most is %s: %s in %" PRIu64 " case%s.",
			    site->worst.function ?: UNKNOWN_FUNCTION,
			    text_duration(site->totals.total_ns).text, site->totals.count,
			    site->totals.count == 1 ? "" : "s");
	} else {
		report_note(lines, NULL, "No kernel code is to blame for any case.");
	}
	vector_free(&sites);
}

void summary_report_verdict(struct report *report, const struct setup *setup,
			    const struct culprits *culprits, uint64_t over_threshold,
			    uint64_t max_ns)
{
	struct report *lines = report_add(report, REPORT_LIST, "verdict", "");
	struct duration_text threshold = text_duration(preemptlat_options->threshold_ns);
	const char *noun = setup->engine->noun;
	const struct latency_event *worst = culprits->worst.items;
	char *blame;

	if (!over_threshold) {
		report_note(lines, NULL, "No %s was longer than %s.", noun, threshold.text);
		report_note(lines, NULL, max_ns ? "The longest was %s." : "Nothing was measured.",
			    text_duration(max_ns).text);
		return;
	}
	report_note(lines, NULL, "%" PRIu64 " %s%s longer than %s.", over_threshold, noun,
		    over_threshold == 1 ? " was" : "s were", threshold.text);
	if (!worst)
		return;
	blame = describe_blame(worst);
	report_note(lines, NULL, "At worst, CPU %u was held for %s%s %s.", worst->cpu,
		    setup->engine->is_sampled ? "at least " : "", text_duration(worst->ns).text,
		    blame);
	free(blame);
	add_costliest(lines, culprits);
}
