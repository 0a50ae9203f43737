/* One wait of a victim for a CPU, and why it took so long. */
#pragma once

#include "preemptlat/latency_event.h"
#include "preemptlat/victim.h"

enum wait_cause {
	WAITED_FOR_UNKNOWN,
	WAITED_FOR_TURN,
	WAITED_FOR_QUOTA,
	WAITED_FOR_PRIORITY,
	WAITED_FOR_RT_THROTTLING,
	WAITED_FOR_SECTION,
};

struct victim_wait {
	struct wait_record record;
	enum wait_cause cause;
	const char *cgroup;
	/* For WAITED_FOR_SECTION only, and last, so that the others can be kept without it. */
	struct latency_event section;
};

/* The latest latency events of each CPU. A zeroed one is empty. */
struct recent_events {
	struct table by_cpu;
};

void recent_events_add(struct recent_events *recent, const struct latency_event *event);
void recent_events_free(struct recent_events *recent);

/* Sets `cause`, and `section` if it is one. A section's task is added to the holders if missing. */
void victim_wait_explain(struct victim_wait *wait, const struct recent_events *recent);
/* For how much of the wait it is known who had the CPU. */
uint64_t victim_wait_examined_ns(const struct victim_wait *wait);
/* Whether most of the wait was the lateness of a timer that a thread runs. */
bool victim_wait_is_for_timer_thread(const struct victim_wait *wait);
/* The longest holder, or NULL if it has nothing to do with the cause. */
const struct holder *victim_wait_main_holder(const struct victim_wait *wait);
/* As `cause` has it; NULL if unknown. */
const char *victim_wait_cause_name(const struct victim_wait *wait);
/* The caller frees it. */
struct victim_wait *victim_wait_copy(const struct victim_wait *wait);
