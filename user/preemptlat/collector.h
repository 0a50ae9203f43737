/* Takes cases from the kernel's ring as they come, while their frames still have names. */
#pragma once

#include "perf/rings.h"
#include "preemptlat/culprits.h"
#include "preemptlat/engine.h"
#include "preemptlat/snapshot.h"

struct collector {
	struct run *run;
	struct judge judge;
	/* BPF's, for the judge. */
	const volatile __s64 *count_in_hardirq;
	struct ring_buffer *ring;
	/* For news of BPF programs. */
	struct rings sideband;
	struct culprits interval, whole_run;
	uint64_t cases_in_interval;
	/* Taken from the ring, and not yet due. */
	VECTOR(struct stall_record) pending;
	__u64 lost_news;
};

int collector_start(struct collector *collector, struct run *run, struct engine_state *engine);
/* Takes the cases of the slot that the kernel is writing. */
int collector_drain(struct collector *collector, unsigned int slot);
/* Takes exactly the cases that the snapshot has counted, waiting for those still on their way. */
int collector_catch_up(struct collector *collector, const struct snapshot *snapshot);
void collector_begin_interval(struct collector *collector);
void collector_close(struct collector *collector);
