/* The stacks of a report. JSON has each in full; text has each once, in a few lines. */
#pragma once

#include "lib/output/report.h"
#include "preemptlat/culprits.h"

/* Adds a list of function names, for JSON only. */
void report_frame_names(struct report *parent, const char *key, const struct frame_names *names);
/* Adds `stack` and `stack_at`, for JSON only. */
void report_event_stack(struct report *parent, const struct event_stack *stack);
/* Adds `user_stack` and `stack_problem`, for JSON only. `event` may be NULL. */
void report_user_stack(struct report *parent, const struct latency_event *event);

/* These add lines of text, unless `shown` has the stack already. Each adds the stack to `shown`. */
void show_kernel_stack(struct report *parent, const struct event_stack *stack, struct table *shown);
void show_event_stacks(struct report *parent, const struct latency_event *event,
		       struct table *shown);

/* Each adds `stacks`, weighted by time. Folded output has all causes, under task and kind. */
void report_folded_stacks(struct report *parent, const struct culprits *culprits);
/* The page has only code, under task and operation, and no time twice. */
void report_flame_graph(struct report *parent, const struct culprits *culprits);
