/* Phrases for the verdict. The caller frees each. */
#pragma once

#include "preemptlat/victims/wait.h"

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* Completes "CPU 0 was held ...". */
char *describe_event(const struct latency_event *event);
/* Completes "It waited 5ms for CPU 0, ...". */
char *describe_wait(const struct victim_wait *wait);
