/* Puts the cause of a latency event or of a wait into words: operation, function, then task. */
#include "preemptlat/report/sentences.h"

#include <unistd.h>

#include "lib/base/text.h"

static char *describe_code(const struct latency_event *event)
{
	char *text = xasprintf("by %s", event->operation);

	if (event->function && !strstr(event->operation, event->function))
		xappendf(&text, ", ", "in %s", event->function);
	if (event->is_in_task && !event->task.is_idle)
		xappendf(&text, ", ", "run by %.16s", event->task.name.comm);
	if (event->caller)
		xappendf(&text, " ", "from %s", event->caller);
	return text;
}

char *describe_event(const struct latency_event *event)
{
	if (event->is_own)
		return xstrdup("by this tool's own work");
	switch (event->cause) {
	case CAUSE_HIGHER_PRIORITY_TASK:
		return xasprintf("because %.16s ran at the canary's priority or above",
				 event->task.name.comm);
	case CAUSE_RT_THROTTLING:
		return xstrdup("because real-time tasks had used up their share of the CPU");
	case CAUSE_IDLE_EXIT:
		return xstrdup("while it woke from idle");
	case CAUSE_HYPERVISOR_OR_FIRMWARE:
		return xstrdup("by no code on it: probably the hypervisor or firmware");
	default:
		return describe_code(event);
	}
}

static char *with_main_holder(const char *reason, const struct victim_wait *wait)
{
	const struct holder *holder = victim_wait_main_holder(wait);
	uint64_t examined = victim_wait_examined_ns(wait);
	const struct task_name *task;
	char *text = xstrdup(reason);

	if (!holder)
		return text;
	task = &holder->task;
	if (task->pid == (uint32_t)getpid()) {
		xappendf(&text, ": ", "this tool's own work took %s of it",
			 text_duration(holder->ns).text);
		return text;
	}
	xappendf(&text, ": ", "%.16s", task->comm);
	if (task->tid)
		xappendf(&text, " ", "(%s %u)", task->tid == task->pid ? "pid" : "tid", task->tid);
	xappendf(&text, " ", "ran longest, for %s", text_duration(holder->ns).text);
	if (examined < wait->record.time.ns[PART_RUN_QUEUE] / 10 * 9)
		xappendf(&text, " ", "of the %s that could be followed",
			 text_duration(examined).text);
	return text;
}

static char *describe_section(const struct victim_wait *wait)
{
	char *blame = describe_event(&wait->section), *text;

	if (wait->record.late_timer_ns > wait->record.ns / 2)
		text = xasprintf("because its timer was late while CPU %u was held %s",
				 wait->section.cpu, blame);
	else
		text = xasprintf("which was held %s", blame);
	free(blame);
	return text;
}

static char *describe_timer_thread(const struct victim_wait *wait)
{
	char *reason = xasprintf(
		"because its timer was late while %.16s, the thread that fires it, waited %s",
		wait->record.timer_thread.comm,
		wait->cause == WAITED_FOR_PRIORITY ? "behind real-time tasks" : "for its turn");
	char *text = with_main_holder(reason, wait);

	free(reason);
	return text;
}

char *describe_wait(const struct victim_wait *wait)
{
	const struct wait_record *record = &wait->record;

	if (victim_wait_is_for_timer_thread(wait) &&
	    (wait->cause == WAITED_FOR_PRIORITY || wait->cause == WAITED_FOR_TURN))
		return describe_timer_thread(wait);
	switch (wait->cause) {
	case WAITED_FOR_TURN:
		return with_main_holder("while other tasks took their turns", wait);
	case WAITED_FOR_QUOTA:
		return xasprintf(
			"because its cgroup%s%s, or one above it, had used up its CPU quota",
			wait->cgroup ? " " : "", wait->cgroup ?: "");
	case WAITED_FOR_PRIORITY:
		return with_main_holder(record->priority < FIRST_FAIR_PRIORITY
						? "behind real-time tasks of its priority or above"
						: "behind real-time tasks",
					wait);
	case WAITED_FOR_RT_THROTTLING:
		return xstrdup("because real-time tasks had used up their share of the CPU");
	case WAITED_FOR_SECTION:
		return describe_section(wait);
	default:
		if (record->late_timer_ns > record->ns / 2)
			return with_main_holder(
				"because its timer was late, for a reason that was not measured",
				wait);
		return xstrdup("for a reason that was not measured");
	}
}
