/*
 * Keeps operations from counting the same time twice. A lock may hold off both preemption and
 * interrupts, and a canary's late timer is followed at once by its late switch.
 */
#pragma once

#include "preemptlat/latency_event.h"

/* A zeroed one is empty. */
struct overlaps {
	/* By CPU: the times that its latest events cover. */
	struct table by_cpu;
};

/*
 * Sets the event's `share`. A CPU's events must come in the order in which they ended, so the time
 * of a nested event goes to it, not to the event around it.
 */
void overlaps_add(struct overlaps *overlaps, struct latency_event *event);
void overlaps_free(struct overlaps *overlaps);
