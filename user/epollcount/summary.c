#include "epollcount/summary.h"

static const char *const call_names[CALL_KINDS] = { "epoll_wait", "epoll_pwait", "epoll_pwait2" };

/* seccomp can make a call fail with any number. */
static const char *errno_name(__u32 errnum)
{
	const char *name = strerrorname_np((int)errnum);
	char *number;

	if (name)
		return name;
	number = xasprintf("E%u", errnum);
	name = intern(number);
	free(number);
	return name;
}

static bool has_news(const struct process_entry *process)
{
	vector_for_each(error, &process->errors)
		if (error->total != error->reported)
			return true;
	return memcmp(process->total.counters, process->reported, sizeof(process->reported)) != 0;
}

static void add_process(struct report *row, const struct process_entry *process)
{
	struct report *tally;

	report_id(row, "pid", "PID", process->total.pid);
	report_comm(row, "comm", "COMM", process->total.comm);
	report_count(row, "calls", "CALLS", process_new_calls(process));
	report_count(row, "ready", "READY", process_new(process, COUNTER_READY));
	report_count(row, "events", "EVENTS", process_new(process, COUNTER_EVENTS));
	report_count(row, "timeouts", "TIMEOUTS", process_new(process, COUNTER_TIMEOUTS));
	report_count(row, "empty_polls", "EMPTY", process_new(process, COUNTER_EMPTY_POLLS));
	tally = report_add(row, REPORT_TALLY, "errors", "ERRORS");
	vector_for_each(error, &process->errors)
		if (error->total != error->reported)
			report_count(tally, errno_name(error->errnum), NULL,
				     error->total - error->reported);
	tally = report_add(row, REPORT_TALLY, "by_syscall", "SYSTEM CALLS");
	for (unsigned int call = 0; call < CALL_KINDS; call++)
		report_count(tally, call_names[call], NULL, process_new(process, call));
}

static int busiest_first(const void *left, const void *right)
{
	const struct process_entry *a = *(const struct process_entry *const *)left;
	const struct process_entry *b = *(const struct process_entry *const *)right;

	return COMPARE(process_new_calls(b), process_new_calls(a))
		       ?: COMPARE(a->total.pid, b->total.pid);
}

void summary_report(struct report *report, const struct ledger *ledger, __u64 calls_without_row)
{
	VECTOR(const struct process_entry *) active = { 0 };
	__u64 calls = calls_without_row;
	struct report *rows;

	table_for_each(struct process_entry, process, &ledger->processes) {
		calls += process_new_calls(process);
		if (has_news(process))
			*vector_push(&active) = process;
	}
	vector_sort(&active, busiest_first);
	report_count(report, "calls", "calls", calls);
	rows = report_add(report, REPORT_TABLE, "processes", "");
	vector_for_each(process, &active)
		add_process(report_row(rows), *process);
	vector_free(&active);
}
