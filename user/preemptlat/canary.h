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
		   volatile struct cpu_state *states, const volatile struct target_state *target);

/* Wake-ups missed while we were stopped or frozen, or a thread was held up as it ran. */
struct skipped_beats {
	uint64_t count;
	/* The time that they cover, on the CPU that skipped most. */
	uint64_t ns;
};

/* Since the last call. */
struct skipped_beats canaries_take_skipped(struct canaries *canaries);
void canaries_stop(struct canaries *canaries);
