/* The real-time threads whose wake-ups the canary engine times. */
#pragma once

#include <stddef.h>

#include "base/cpus.h"
#include "preemptlat.h"

struct canaries {
	struct canary *threads;
	size_t count;
};

/* Starts one on each of `cpus`, and removes from the set those that it may not run on. */
int canaries_start(struct canaries *canaries, struct cpu_set *cpus, int enlist_program,
		   volatile struct cpu_state *states);
/* Wake-ups that a thread skipped because it was held up while it ran. Only grows. */
uint64_t canaries_skipped(const struct canaries *canaries);
void canaries_stop(struct canaries *canaries);
