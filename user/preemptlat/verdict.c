/* The parts of a report that are sentences: what the numbers mean, and what to make of them. */
#include <inttypes.h>

#include "base/text.h"
#include "preemptlat/summary.h"

static const char *model_meaning(const struct setup *setup)
{
	if (setup->engine == ENGINE_TRACE)
		return model_preempts_kernel(setup->model) || !setup->measures[KIND_PREEMPT]
			       ? ""
			       : " Without full preemption, kernel code that never disables "
				 "preemption also keeps tasks waiting, and this engine cannot see "
				 "it.";
	if (model_preempts_kernel(setup->model))
		return " This kernel is preemptible, so a delay means that preemption or "
		       "interrupts "
		       "were off.";
	if (setup->model == MODEL_UNKNOWN)
		return " The preemption model is unknown, so a delay may also be kernel code with "
		       "no "
		       "scheduling point.";
	return " This kernel does not preempt its own code, so any stretch of it with no "
	       "scheduling "
	       "point is a delay too.";
}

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
	bool is_canary = setup->engine == ENGINE_CANARY;
	uint64_t period = preemptlat_options.period_ns;

	report_text(report, "measures", NULL, is_canary ? "wakeups" : "sections");
	report_number_if(is_canary, report, REPORT_DURATION, "period_ns", NULL, period);
	report_text(report, "preemption_model", "preemption", model_name(setup->model));
	report_duration(report, "threshold_ns", "threshold", preemptlat_options.threshold_ns);
	add_cpu_list(report, &setup->not_watched);
	if (is_canary)
		report_note(report, "meaning",
			    "Sampled: counts are wake-ups of a real-time thread, one per CPU every "
			    "%s. A time is a lower bound, short by at most that period, and a "
			    "shorter stall can be missed.%s",
			    text_duration(period).text, model_meaning(setup));
	else
		report_note(report, "meaning",
			    "Exact: counts are sections, each timed from its start to its end.%s",
			    model_meaning(setup));
}

static char *describe_blame(const struct stall *stall)
{
	const char *function = stall->function ?: "code with no name";
	const struct stall_task *task = &stall->task;

	switch (stall->cause) {
	case CAUSE_KERNEL_CODE:
		return xasprintf("in %s, run by %.16s", function, task->comm);
	case CAUSE_SOFTIRQ:
	case CAUSE_HARDIRQ:
		return xasprintf("in a %s%s%s", cause_names[stall->cause],
				 stall->function ? ", " : "", stall->function ?: "");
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
	struct duration_text threshold = text_duration(preemptlat_options.threshold_ns);
	bool is_canary = setup->engine == ENGINE_CANARY;
	const char *things = is_canary ? "delay" : "section";
	const struct stall *worst = culprits->worst.items;
	char *blame;

	if (!over_threshold) {
		report_note(lines, NULL, "No %s was longer than %s.", things, threshold.text);
		report_note(lines, NULL, max_ns ? "The longest was %s." : "Nothing was measured.",
			    text_duration(max_ns).text);
		return;
	}
	report_note(lines, NULL, "%" PRIu64 " %s%s longer than %s.", over_threshold, things,
		    over_threshold == 1 ? " was" : "s were", threshold.text);
	if (!worst)
		return;
	blame = describe_blame(worst);
	report_note(lines, NULL, "At worst, CPU %u was held for %s%s %s.", worst->cpu,
		    is_canary ? "at least " : "", text_duration(worst->ns).text, blame);
	free(blame);
	add_costliest(lines, culprits);
}
