/* Takes cases from the kernel's ring as they come, while their frames still have names. */
#pragma once

#include "preemptlat/culprits.h"
#include "preemptlat/snapshot.h"
#include "preemptlat/tracer.h"

struct collector {
	struct run *run;
	struct classifier classifier;
	/* BPF's, for the judge. */
	const volatile __s64 *count_in_hardirq;
	struct ring_buffer *ring;
	struct stack_service stacks;
	struct culprits interval, whole_run;
	uint64_t events_in_interval;
	/* Taken from the ring, and not yet due. */
	VECTOR(struct latency_record) pending;
};

int collector_start(struct collector *collector, struct run *run, struct tracer *tracer);
/* Takes the cases of the slot that the kernel is writing. */
int collector_drain(struct collector *collector, unsigned int slot);
/* Takes exactly the cases that the snapshot has counted, waiting for those still on their way. */
int collector_catch_up(struct collector *collector, const struct snapshot *snapshot);
void collector_begin_interval(struct collector *collector);
void collector_close(struct collector *collector);
