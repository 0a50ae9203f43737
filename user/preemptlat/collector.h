/* Collects the ring's records as they come, before the code in their stacks is unloaded. */
#pragma once

#include "preemptlat/culprits.h"
#include "preemptlat/overlaps.h"
#include "preemptlat/snapshot.h"
#include "preemptlat/tracer.h"
#include "preemptlat/user_code.h"
#include "preemptlat/victims/table.h"

struct collector {
	struct run *run;
	struct classifier classifier;
	/* Points to the BPF variable; each drain copies it to the classifier. */
	const volatile __s64 *count_in_hardirq;
	struct ring_buffer *ring;
	struct stack_service stacks;
	struct user_code user_code;
	struct overlaps overlaps;
	struct culprits interval, whole_run;
	/* Unused without victims. */
	struct victim_table victims;
	struct recent_events recent;
	/* The stacks that the text output has shown in this interval. */
	struct table shown_stacks;
	/* The number of the interval, and how many latency events it has had. */
	uint32_t interval_number;
	uint64_t events_in_interval;
	/* How many records have been read from the ring. */
	uint64_t records;
	/* Copies of those not yet handled. After a drain, they are of the next interval. */
	VECTOR(uint32_t *) pending;
};

int collector_start(struct collector *collector, struct run *run, struct tracer *tracer);
/* Collects the records of the interval that BPF is writing. */
int collector_drain(struct collector *collector);
/* Collects exactly the events that the snapshot counted, waiting up to a second for the last. */
int collector_catch_up(struct collector *collector, const struct snapshot *snapshot);
void collector_begin_interval(struct collector *collector);
void collector_close(struct collector *collector);
