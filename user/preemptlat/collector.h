/* Takes cases from the kernel's ring as they come, while their frames still have names. */
#pragma once

#include "perf/rings.h"
#include "preemptlat/culprits.h"
#include "preemptlat/engine.h"

struct collector {
	struct run *run;
	struct judge judge;
	struct ring_buffer *ring;
	/* For news of BPF programs. */
	struct rings sideband;
	/* Cases go by the slot that they were measured in. */
	struct culprits by_slot[2], whole_run;
	/* Taken from the ring, and not yet named. */
	VECTOR(struct stall_record) pending;
	__u64 lost_news;
};

int collector_start(struct collector *collector, struct run *run, struct engine_state *engine);
int collector_drain(struct collector *collector);
void collector_close(struct collector *collector);
