/* Phrases for the verdict. The caller frees each. */
#pragma once

#include "preemptlat/victims/wait.h"

/* Completes "CPU 0 was held ...". */
char *describe_event(const struct latency_event *event);
/* Completes "It waited 5ms for CPU 0, ...". */
char *describe_wait(const struct victim_wait *wait);
