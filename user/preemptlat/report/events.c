/* The keys and the labels of latency events and waits. */
#include "preemptlat/report/events.h"

#include "lib/base/text.h"
#include "lib/output/time_split.h"
#include "lib/output/wall_time.h"
#include "preemptlat/report/stacks.h"

void report_event_task(struct report *row, const struct event_task *task, bool as_row)
{
	bool has_id = task->is_known && (task->name.pid || task->is_idle);

	report_number_if(has_id, row, REPORT_COUNT, "pid", as_row ? "PID" : "pid", task->name.pid);
	report_number_if(has_id, row, REPORT_COUNT, "tid", NULL, task->name.tid);
	report_comm(row, "comm", as_row ? "COMM" : "comm", task->is_known ? task->name.comm : NULL);
}

/* A line starts with the time on one clock or the other. A table has it only with -T. */
static void add_time(struct report *row, uint64_t end_ns, bool as_row)
{
	bool is_wall = preemptlat_options->timestamps;

	report_number(row, REPORT_TIMESTAMP, "time_ns", as_row || is_wall ? NULL : "", end_ns);
	report_wall_time(row, "wall_time", !is_wall ? NULL : as_row ? "TIME" : "", end_ns);
}

static void add_event(struct report *row, const struct latency_event *event, bool as_row)
{
	add_time(row, event->end_ns, as_row);
	report_duration(row, "ns", as_row ? "LONGEST" : "", event->ns);
	report_text(row, "kind", as_row ? "KIND" : "", kind_names[event->kind]);
	report_count(row, "cpu", as_row ? "CPU" : "cpu", event->cpu);
	report_event_task(row, &event->task, as_row);
	report_text(row, "cause", as_row ? "CAUSE" : "cause", cause_names[event->cause]);
	report_text(row, "operation", as_row ? "OPERATION" : "operation", event->operation);
	report_text(row, "function", as_row ? "FUNCTION" : "function", event->function);
	report_text(row, "context", NULL, event->context);
	report_text(row, "opened_in", NULL, event->opened_in);
	report_text(row, "closed_in", NULL, event->closed_in);
	report_event_stack(row, &event->stack);
	report_frame_names(row, "end_stack", &event->end_stack);
	report_user_stack(row, event);
	report_text(row, "cgroup", NULL, event->cgroup);
}

void report_event_row(struct report *row, const struct latency_event *event)
{
	add_event(row, event, true);
}

static void show_below(struct report *line, const struct latency_event *event, struct table *shown)
{
	show_event_stacks(report_add(line, REPORT_INDENTED, NULL, ""), event, shown);
}

struct report *event_line(const struct latency_event *event, struct table *shown)
{
	struct report *line = report_new("event");

	add_event(line, event, false);
	if (event->context && (event->opened_in || event->closed_in))
		report_note(report_add(line, REPORT_INDENTED, NULL, ""), NULL,
			    "%s context, opened in %s, closed in %s", event->context,
			    event->opened_in ?: "?", event->closed_in ?: "?");
	show_below(line, event, shown);
	return line;
}

void report_wait_time(struct report *row, const struct victim_wait *wait)
{
	if (wait) {
		add_time(row, wait->record.end_ns, true);
		return;
	}
	report_add(row, REPORT_UNKNOWN, "time_ns", NULL);
	report_add(row, REPORT_UNKNOWN, "wall_time",
		   preemptlat_options->timestamps ? "TIME" : NULL);
}

void report_wait_length(struct report *row, const char *label, uint64_t ns,
			const struct victim_wait *wait)
{
	char *text;

	if (!wait || !(wait->record.is_lower_bound || wait->record.is_open)) {
		report_duration(row, NULL, label, ns);
		return;
	}
	text = xasprintf(">=%s", text_duration(ns).text);
	report_text(row, NULL, label, text);
	free(text);
}

static void add_section(struct report *row, const struct latency_event *section, bool as_row)
{
	const char *operation = section ? section->operation : NULL;

	report_text(row, "operation", NULL, operation);
	report_text(row, NULL, as_row ? "OPERATION" : "operation", operation ?: "");
	report_text(row, "function", NULL, section ? section->function : NULL);
	if (section)
		report_frame_names(row, "stack", &section->stack.frames);
	else
		report_add(row, REPORT_UNKNOWN, "stack", NULL);
	report_user_stack(row, section);
}

void report_wait_details(struct report *row, const struct victim_wait *wait, bool as_row)
{
	static const struct wait_record unknown;
	const struct wait_record *record = wait ? &wait->record : &unknown;
	const struct holder *holder = wait ? victim_wait_main_holder(wait) : NULL;

	report_number_if(wait, row, REPORT_COUNT, "cpu", as_row ? "CPU" : "cpu", record->cpu);
	report_text(row, "after", NULL,
		    !wait		    ? NULL
		    : record->was_preempted ? "preemption"
					    : "wakeup");
	report_number_if(wait, row, REPORT_BOOL, "still_waiting", NULL, record->is_open);
	report_number_if(wait, row, REPORT_DURATION, "late_timer_ns", NULL, record->late_timer_ns);
	report_comm(row, "timer_thread", NULL,
		    record->timer_thread.comm[0] ? record->timer_thread.comm : NULL);
	report_number_if(wait, row, REPORT_BOOL, "is_lower_bound", NULL, record->is_lower_bound);
	report_text(row, "cause", as_row ? "CAUSE" : "cause",
		    wait ? victim_wait_cause_name(wait) : NULL);
	report_time_and_holders(row, wait ? &record->time : NULL);
	report_comm(row, "main_holder", NULL, holder ? holder->task.comm : NULL);
	report_comm(row, NULL, as_row ? "HELD BY" : "held by", holder ? holder->task.comm : "");
	report_text(row, "cgroup", NULL, wait ? wait->cgroup : NULL);
	add_section(row, wait && wait->cause == WAITED_FOR_SECTION ? &wait->section : NULL, as_row);
}

struct report *wait_line(const struct victim_wait *wait, struct table *shown)
{
	const struct event_task task = { wait->record.name, .is_known = true };
	struct report *line = report_new("event");

	add_time(line, wait->record.end_ns, false);
	report_duration(line, "ns", NULL, wait->record.ns);
	report_wait_length(line, "", wait->record.ns, wait);
	report_text(line, "kind", "", "wait");
	report_event_task(line, &task, false);
	report_wait_details(line, wait, false);
	if (wait->cause == WAITED_FOR_SECTION)
		show_below(line, &wait->section, shown);
	return line;
}
