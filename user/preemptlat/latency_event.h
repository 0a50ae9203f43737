/*
 * A latency event: a measurement over the threshold, with its frames named and its cause decided.
 */
#pragma once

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

/* Innermost first. The names last as long as the run. */
struct frame_names {
	size_t count;
	const char *names[LATENCY_MAX_FRAMES + 1];
};

struct event_stack {
	struct frame_names frames;
	/* It was sampled by an interrupt during the event, rather than taken at its end. */
	bool is_inside;
};

struct event_task {
	struct task_name name;
	bool is_known, is_idle;
};

/* What an event adds to its operation: see overlaps.h. */
struct event_share {
	/* The part of its time that no earlier event covers. */
	uint64_t ns;
	/* How many earlier events of its operation it joins into one case, and that case's time. */
	uint64_t joined, whole_ns;
};

struct latency_event {
	enum latency_kind kind;
	enum cause cause;
	unsigned int cpu;
	enum stack_problem user_stack_problem;
	uint64_t end_ns, ns;
	struct event_share share;
	/* Otherwise it only explains a victim's wait. */
	bool is_counted;
	/* The task itself asked for the work, rather than being interrupted by it. */
	bool is_in_task;
	/* preemptlat's own threads or timers did it. */
	bool is_own;
	struct event_task task;
	/* Each is NULL if unknown. `function` is the one to blame. */
	const char *operation, *function, *context, *opened_in, *closed_in;
	/* `caller` is the innermost user function outside libc. */
	const char *cgroup, *caller;
	struct event_stack stack;
	struct frame_names end_stack, user_stack;
};

struct classifier {
	const struct engine *engine;
	struct stack_service *stacks;
	/* A longer delay on an idle CPU is too long to be its exit from an idle state. */
	uint64_t idle_exit_limit_ns;
	/* A preempt count that was read in a hardirq; 0 or less if there is none. */
	int64_t count_in_hardirq;
	uint32_t own_pid, command_pid;
	char own_comm[COMM_SIZE];
};

void event_from_record(struct latency_event *event, const struct latency_record *record,
		       const struct classifier *classifier);

static inline bool event_blames_code(const struct latency_event *event)
{
	return event->cause <= CAUSE_HARDIRQ;
}

static inline uint64_t time_in_common(uint64_t start, uint64_t end, uint64_t other_start,
				      uint64_t other_end)
{
	start = other_start > start ? other_start : start;
	end = other_end < end ? other_end : end;
	return end > start ? end - start : 0;
}
