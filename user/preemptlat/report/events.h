/* Reports one latency event or victim's wait: as a table's row, or as a line of --events. */
#pragma once

#include "lib/output/report.h"
#include "preemptlat/victims/wait.h"

/* Adds `pid`, `tid` and `comm`. */
void report_event_task(struct report *row, const struct event_task *task, bool as_row);
void report_event_row(struct report *row, const struct latency_event *event);
/* Adds `time_ns` and `wall_time` to a row; unknown if `wait` is NULL. */
void report_wait_time(struct report *row, const struct victim_wait *wait);
/* Adds the length for text only, with a mark if `wait`, which may be NULL, was longer still. */
void report_wait_length(struct report *row, const char *label, uint64_t ns,
			const struct victim_wait *wait);
/* Adds what is known of a wait beyond its length. All is unknown if `wait` is NULL. */
void report_wait_details(struct report *row, const struct victim_wait *wait, bool as_row);

/* The caller frees each. Text leaves out the stacks that are in `shown`, and adds the others. */
struct report *event_line(const struct latency_event *event, struct table *shown);
struct report *wait_line(const struct victim_wait *wait, struct table *shown);
