/*
 * A latency event: a measurement over the threshold, with its frames named and its cause decided.
 */
#pragma once

#include "lib/output/report.h"
#include "lib/stacks/service.h"
#include "preemptlat/options.h"

enum cause {
	CAUSE_KERNEL_CODE,
	CAUSE_SOFTIRQ,
	CAUSE_HARDIRQ,
	/* For the rest, no kernel code is to blame. */
	CAUSE_HIGHER_PRIORITY_TASK,
	CAUSE_RT_THROTTLING,
	CAUSE_IDLE_EXIT,
	CAUSE_HYPERVISOR_OR_FIRMWARE,
	CAUSES,
};

extern const char *const cause_names[CAUSES];

/* The symbolizer owns the names. */
struct frame_names {
	size_t count;
	const char *names[LATENCY_MAX_FRAMES + 1];
};

struct latency_event {
	enum latency_kind kind;
	enum cause cause;
	unsigned int cpu;
	uint64_t end_ns, ns;
	bool has_task;
	struct task_info task;
	/* Each is NULL if unknown. `function` is the one to blame. */
	const char *function, *context, *opened_in, *closed_in;
	/* `stack` was sampled by an interrupt during the event, rather than taken at its end. */
	bool stack_is_inside;
	struct frame_names stack, end_stack;
};

struct classifier {
	const struct engine *engine;
	struct stack_service *stacks;
	/* A longer delay on an idle CPU is too long to be its exit from an idle state. */
	uint64_t idle_exit_limit_ns;
	/* A preempt count that was read in a hardirq; 0 or less if there is none. */
	int64_t count_in_hardirq;
};

/* A lock, clock, delay or copy routine, whose caller is the one to blame. */
bool function_is_helper(const char *function);
void event_from_record(struct latency_event *event, const struct latency_record *record,
		       const struct classifier *classifier);
/* Text output has the stack only if `show_stacks`; JSON always has it. */
void event_report(struct report *parent, const struct latency_event *event, bool as_row,
		  bool show_stacks);
void event_report_task(struct report *parent, const struct latency_event *event, bool as_row);
void event_report_stack(struct report *parent, const struct latency_event *event, bool show);

static inline bool event_blames_code(const struct latency_event *event)
{
	return event->cause <= CAUSE_HARDIRQ;
}
