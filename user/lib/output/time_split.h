/* Reports where a thread's time went, as the scheduler clock has measured it. */
#pragma once

#include "lib/output/report.h"
#include "sched_clock.h"

/* As `cause` has them. */
extern const char *const time_part_names[TIME_PARTS];

void time_split_add(struct time_split *into, const struct time_split *from);
uint64_t time_split_total(const struct time_split *split);
/* The largest part. */
enum time_part time_split_cause(const struct time_split *split);
/* The longest holder, or NULL. */
const struct holder *time_split_main_holder(const struct time_split *split);

/* Adds `pid`, `tid` and `comm`. */
void report_task(struct report *parent, const struct task_name *task);
/* Adds `time` and `held_by`, for JSON only. Both are unknown if `split` is NULL. */
void report_time_and_holders(struct report *parent, const struct time_split *split);
/* The same, after `cause`. */
void report_time_split(struct report *parent, const struct time_split *split);
