/* Arithmetic on a struct time_split, and its keys in a report. */
#include "lib/output/time_split.h"

#include "lib/base/vector.h"
#include "lib/host/throttling.h"

const char *const time_part_names[TIME_PARTS] = { "on_cpu", "run_queue", "throttled", "sleeping",
						  "stopped" };

void time_split_add(struct time_split *into, const struct time_split *from)
{
	for (size_t part = 0; part < TIME_PARTS; part++)
		into->ns[part] += from->ns[part];
	for (size_t i = 0; i < MAX_HOLDERS; i++)
		if (from->holders[i].ns)
			time_split_add_holder(into, &from->holders[i].task, from->holders[i].ns);
}

uint64_t time_split_total(const struct time_split *split)
{
	uint64_t total = 0;

	for (size_t part = 0; part < TIME_PARTS; part++)
		total += split->ns[part];
	return total;
}

enum time_part time_split_cause(const struct time_split *split)
{
	enum time_part cause = PART_ON_CPU;

	for (enum time_part part = 0; part < TIME_PARTS; part++)
		cause = split->ns[part] > split->ns[cause] ? part : cause;
	return cause;
}

const struct holder *time_split_main_holder(const struct time_split *split)
{
	const struct holder *longest = split->holders;

	for (size_t i = 1; i < MAX_HOLDERS; i++)
		longest = split->holders[i].ns > longest->ns ? &split->holders[i] : longest;
	return longest->ns ? longest : NULL;
}

void report_task(struct report *parent, const struct task_name *task)
{
	report_id(parent, "pid", NULL, task->pid);
	report_id(parent, "tid", NULL, task->tid);
	report_comm(parent, "comm", NULL, task->comm);
}

static int longest_first(const void *left, const void *right)
{
	return COMPARE(((const struct holder *)right)->ns, ((const struct holder *)left)->ns);
}

void report_time_and_holders(struct report *parent, const struct time_split *split)
{
	static const char *const keys[TIME_PARTS] = { "on_cpu_ns", "run_queue_ns", "throttled_ns",
						      "sleeping_ns", "stopped_ns" };
	struct report *time, *holders;
	struct time_split sorted;

	time = report_add(parent, split ? REPORT_FIELDS : REPORT_UNKNOWN, "time", NULL);
	holders = report_add(parent, split ? REPORT_LIST : REPORT_UNKNOWN, "held_by", NULL);
	if (!split)
		return;
	for (size_t part = 0; part < TIME_PARTS; part++)
		report_number_if(part != PART_THROTTLED || split->ns[part] ||
					 host_shows_throttling(),
				 time, REPORT_DURATION, keys[part], NULL, split->ns[part]);
	sorted = *split;
	qsort(sorted.holders, MAX_HOLDERS, sizeof(sorted.holders[0]), longest_first);
	for (size_t i = 0; i < MAX_HOLDERS && sorted.holders[i].ns; i++) {
		struct report *row = report_row(holders);

		report_task(row, &sorted.holders[i].task);
		report_duration(row, "ns", NULL, sorted.holders[i].ns);
	}
}

void report_time_split(struct report *parent, const struct time_split *split)
{
	report_text(parent, "cause", NULL, split ? time_part_names[time_split_cause(split)] : NULL);
	report_time_and_holders(parent, split);
}
