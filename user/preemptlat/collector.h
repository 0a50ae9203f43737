/* Collects latency events as they come, before the BPF programs or modules in them are unloaded. */
#pragma once

#include "preemptlat/culprits.h"
#include "preemptlat/snapshot.h"
#include "preemptlat/tracer.h"

struct collector {
	struct run *run;
	struct classifier classifier;
	/* Points to the BPF variable; each drain copies it to the classifier. */
	const volatile __s64 *count_in_hardirq;
	struct ring_buffer *ring;
	struct stack_service stacks;
	struct culprits interval, whole_run;
	uint64_t events_in_interval;
	/* Read from the ring; after a drain, only records of another interval remain. */
	VECTOR(struct latency_record) pending;
};

int collector_start(struct collector *collector, struct run *run, struct tracer *tracer);
/* Collects the events of `slot`, the one that BPF is writing. */
int collector_drain(struct collector *collector, unsigned int slot);
/* Collects exactly the events that the snapshot counted, waiting up to a second for the last. */
int collector_catch_up(struct collector *collector, const struct snapshot *snapshot);
void collector_begin_interval(struct collector *collector);
void collector_close(struct collector *collector);
