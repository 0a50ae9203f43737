/* The real-time threads whose wake-ups the canary engine times. */
#pragma once

#include <stddef.h>

#include "preemptlat/engines/engine.h"

struct canaries {
	struct canary *threads;
	size_t count;
};

/* Starts a thread on each watched CPU. CPUs outside our cpuset leave `setup->watched`. */
int canaries_start(struct canaries *canaries, struct setup *setup, int register_program,
		   volatile struct cpu_state *states, const volatile struct target_state *target);

/* The wake-ups missed since the last call, because we were stopped, frozen or held up. */
struct unmeasured canaries_take_skipped(struct canaries *canaries);
void canaries_stop(struct canaries *canaries);
