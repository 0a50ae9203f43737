/* The closing sentences of a report: who waited, what held the CPUs, and what was not looked at. */
#include <inttypes.h>

#include "lib/base/text.h"
#include "preemptlat/report/sentences.h"
#include "preemptlat/report/summary.h"

static void append_length(char **text, const struct victim_row *victim)
{
	const struct victim_wait *wait = victim_row_worst(victim);

	xappendf(text, " ", "waited %s%s%s", wait && wait->record.is_lower_bound ? "at least " : "",
		 text_duration(victim->max_ns).text, wait && wait->record.is_open ? " so far" : "");
}

static void add_worst_victim(struct report *lines, const struct victim_row *victim)
{
	const struct victim_wait *wait = victim_row_worst(victim);
	char *text = xasprintf("At worst, %.16s", victim->name.comm),
	     *why = wait ? describe_wait(wait) : NULL;

	if (victim->name.tid)
		xappendf(&text, " ", "(tid %u)", victim->name.tid);
	append_length(&text, victim);
	if (wait)
		xappendf(&text, " ", "for CPU %u, %s", wait->record.cpu, why);
	report_note(lines, NULL, "%s.", text);
	free(why);
	free(text);
}

static void add_victims(struct report *lines, const struct victim_rows *rows)
{
	struct duration_text threshold = text_duration(preemptlat_options->threshold_ns);
	victim_list victims = victim_rows_ranked(rows);
	uint64_t count = wait_counts_total(&rows->total);

	if (!victims.count) {
		report_note(lines, NULL,
			    "No victim was woken or preempted, so no wait for a CPU was measured.");
	} else if (rows->max_ns <= preemptlat_options->threshold_ns) {
		report_note(lines, NULL,
			    "No victim waited longer than %s for a CPU: the longest of %" PRIu64
			    " wait%s was %s.",
			    threshold.text, count, plural(count), text_duration(rows->max_ns).text);
	} else {
		add_worst_victim(lines, victims.items[0]);
	}
	vector_free(&victims);
}

/* The last line, so that a verdict does not end on an all-clear for the kernel. */
static void add_long_waits(struct report *lines, const struct victim_rows *rows)
{
	uint64_t open = victim_rows_still_waiting(rows),
		 count = wait_counts_total(&rows->total) + open;
	victim_list victims = victim_rows_ranked(rows);
	char *text = xasprintf(
		"Of the victims' %" PRIu64 " wait%s, %" PRIu64 " lasted longer than %s: %.16s",
		count, plural(count), (uint64_t)rows->total.over_threshold + open,
		text_duration(preemptlat_options->threshold_ns).text, victims.items[0]->name.comm);

	append_length(&text, victims.items[0]);
	report_note(lines, NULL, "%s.", text);
	free(text);
	vector_free(&victims);
}

static void add_coverage(struct report *lines, const struct summary *summary)
{
	static const char *const subjects[KINDS] = { "A preempt-off", "An irq-off" };
	uint64_t whole = summary->duration_ns * cpu_set_count(&summary->setup->watched),
		 seen[KINDS] = { 0 };
	char *text = NULL;

	cpu_set_for_each(cpu, &summary->setup->watched) {
		seen[KIND_PREEMPT] += summary->times[cpu].contended_ns;
		seen[KIND_IRQ] += summary->times[cpu].ticking_ns;
	}
	for (enum latency_kind kind = 0; kind < KINDS; kind++)
		if (summary->setup->measures[kind] && seen[kind] < whole / 100 * 95)
			xappendf(&text, " ", "%s section could be seen in %.0f%% of the time.",
				 subjects[kind], 100.0 * (double)seen[kind] / (double)whole);
	if (text)
		report_note(
			lines, NULL,
			"%s The canary engine looks at the rest too, where SCHED_FIFO is allowed.",
			text);
	free(text);
}

static void add_blind_spots(struct report *lines, const struct summary *summary)
{
	for (enum latency_kind kind = 0; kind < KINDS; kind++)
		if (!summary->setup->measures[kind])
			report_note(lines, NULL, "Time with %s off was not measured.",
				    kind == KIND_IRQ ? "interrupts" : "preemption");
	if (summary->setup->engine->is_passive)
		add_coverage(lines, summary);
	if (!summary->victims)
		report_note(lines, NULL,
			    "This does not cover a task that waits behind other tasks, or for its "
			    "CPU quota: "
			    "-p PID or --victims does.");
}

static void add_count(struct report *lines, const struct summary *summary)
{
	const struct event_totals *own = &summary->culprits->own;
	char *text = xasprintf("%" PRIu64 " %s%s longer than %s.", summary->over_threshold,
			       summary->setup->engine->noun,
			       summary->over_threshold == 1 ? " was" : "s were",
			       text_duration(preemptlat_options->threshold_ns).text);

	if (own->count)
		xappendf(&text, " ", "This tool's own work made %" PRIu64 ", of up to %s.",
			 own->count, text_duration(own->max_ns).text);
	report_note(lines, NULL, "%s", text);
	free(text);
}

static void add_worst(struct report *lines, const struct summary *summary)
{
	const struct latency_event *worst = &summary->culprits->longest_foreign;
	char *blame = describe_event(worst);

	report_note(lines, NULL, "%s, CPU %u was held for %s%s %s.",
		    summary->culprits->own.max_ns > worst->ns ? "Apart from that, at worst"
							      : "At worst",
		    worst->cpu, summary->setup->engine->gives_lower_bounds ? "at least " : "",
		    text_duration(worst->ns).text, blame);
	free(blame);
	/* Nothing tells stolen time inside a section from the section's own. */
	if (event_blames_code(worst) && summary->times[worst->cpu].steal_ns > worst->ns / 2)
		report_note(
			lines, NULL,
			"CPU %u also had %s of steal time, so the hypervisor may have taken most "
			"of that delay.",
			worst->cpu, text_duration(summary->times[worst->cpu].steal_ns).text);
}

/* For the CPU that lost most. */
static char *describe_steal(const struct summary *summary)
{
	unsigned int cpu = 0;
	uint64_t most = 0;

	table_for_each(uint64_t, ns, &summary->culprits->stolen) {
		if (*ns > most) {
			most = *ns;
			memcpy(&cpu, table_key(ns, NULL), sizeof(cpu));
		}
	}
	return xasprintf(" CPU %u lost %s of that, and its steal time was %s.", cpu,
			 text_duration(most).text,
			 summary->times[cpu].steal_ns
				 ? text_duration(summary->times[cpu].steal_ns).text
				 : "under 10ms, or is not reported");
}

/* Returns whether a cause that is no code cost more than `code_ns`. */
static bool add_costliest_cause(struct report *lines, const struct summary *summary,
				uint64_t code_ns)
{
	static const char *const subjects[CAUSES] = {
		[CAUSE_HIGHER_PRIORITY_TASK] = "Tasks at the canary's priority or above",
		[CAUSE_RT_THROTTLING] = "The throttling of real-time tasks",
		[CAUSE_IDLE_EXIT] = "Waking from idle",
		[CAUSE_HYPERVISOR_OR_FIRMWARE] = "The hypervisor or firmware",
	};
	const struct event_totals *totals = summary->culprits->by_cause;
	enum cause most = CAUSE_HIGHER_PRIORITY_TASK;
	char *evidence;

	for (enum cause cause = most; cause < CAUSES; cause++)
		most = totals[cause].total_ns > totals[most].total_ns ? cause : most;
	if (totals[most].total_ns <= code_ns)
		return false;
	evidence = most == CAUSE_HYPERVISOR_OR_FIRMWARE ? describe_steal(summary) : NULL;
	report_note(lines, NULL, "%s cost most: %s in %" PRIu64 " case%s.%s", subjects[most],
		    text_duration(totals[most].total_ns).text, totals[most].count,
		    plural(totals[most].count), evidence ?: "");
	free(evidence);
	return true;
}

static void add_costliest_operation(struct report *lines, const struct operation *operation,
				    const struct latency_event *worst, bool is_second)
{
	const struct latency_event *example = &operation->example;
	bool is_task_named = example->end_ns == worst->end_ns && example->cpu == worst->cpu &&
			     !operation->has_several_tasks;
	char *text = xasprintf("%s operation that cost most is %s",
			       is_second ? "In the kernel, the" : "The", operation->name);

	if (operation->function && !strstr(operation->name, operation->function))
		xappendf(&text, ", ", "%s in %s",
			 operation->function_ns > operation->totals.total_ns / 2 ? "mostly"
										 : "most of all",
			 operation->function);
	xappendf(&text, ": ", "%s in %" PRIu64 " case%s",
		 text_duration(operation->totals.total_ns).text, operation->totals.count,
		 plural(operation->totals.count));
	if (example->is_in_task && !example->task.is_idle && !is_task_named)
		xappendf(&text, ", ", "%s %.16s",
			 operation->has_several_tasks ? "run by several programs, such as"
						      : "run by",
			 example->task.name.comm);
	if (example->caller && !is_task_named)
		xappendf(&text, " ", "from %s", example->caller);
	report_note(lines, NULL, "%s.", text);
	free(text);
}

static void add_costliest(struct report *lines, const struct summary *summary)
{
	operation_list operations = culprits_ranked_operations(summary->culprits);
	bool is_second = add_costliest_cause(
		lines, summary, operations.count ? operations.items[0]->totals.total_ns : 0);

	if (operations.count) {
		add_costliest_operation(lines, operations.items[0],
					&summary->culprits->longest_foreign, is_second);
	} else {
		report_note(lines, NULL, "No kernel code is to blame for any case.");
		add_blind_spots(lines, summary);
	}
	vector_free(&operations);
}

static void add_quiet_kernel(struct report *lines, const struct summary *summary)
{
	struct duration_text threshold = text_duration(preemptlat_options->threshold_ns),
			     longest = text_duration(summary->max_ns);
	const struct engine *engine = summary->setup->engine;

	/* A victim may have waited for a section that the engine missed. */
	if (summary->victims) {
		report_note(lines, NULL,
			    "The %s engine saw no %s in the kernel longer than %s: %s%s.",
			    engine->name, engine->noun, threshold.text,
			    summary->max_ns ? "its longest was " : "it measured none",
			    summary->max_ns ? longest.text : "");
		return;
	}
	report_note(lines, NULL, "No %s was longer than %s.", engine->noun, threshold.text);
	report_note(lines, NULL, summary->max_ns ? "The longest was %s." : "Nothing was measured.",
		    longest.text);
}

static void add_kernel(struct report *lines, const struct summary *summary)
{
	if (summary->over_threshold)
		add_count(lines, summary);
	else
		add_quiet_kernel(lines, summary);
	if (!summary->over_threshold || !summary->culprits->longest_foreign.ns) {
		add_blind_spots(lines, summary);
		return;
	}
	add_worst(lines, summary);
	add_costliest(lines, summary);
}

void summary_report_verdict(struct report *report, const struct summary *summary)
{
	struct report *lines = report_add(report, REPORT_LIST, "verdict", "");
	const struct victim_rows *victims = summary->victims;

	if (victims)
		add_victims(lines, victims);
	add_kernel(lines, summary);
	if (victims && victims->max_ns > preemptlat_options->threshold_ns)
		add_long_waits(lines, victims);
	else if (victims)
		report_note(
			lines, NULL,
			"This does not cover a victim that sleeps until a lock is free, or until "
			"another thread or a device wakes it.");
	if (summary->overdue.ns)
		report_note(
			lines, NULL,
			"The timers of CPU %u have waited at least %s for the thread that fires "
			"them, and still do. A victim that sleeps on one is late too, but its "
			"wait counts only once the timer fires.",
			summary->overdue.cpu, text_duration(summary->overdue.ns).text);
}
