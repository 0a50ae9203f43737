/* Bounds the time that a hypervisor took from a thread, which BPF counts as time on CPU. */
#pragma once

#include <stdint.h>

#include "lib/base/vector.h"

#define STEAL_READINGS 256

/* A zeroed history is empty. */
struct steal_history {
	/* Each CPU's steal time at the last reading, in clock ticks. */
	VECTOR(uint64_t) ticks;
	/* A ring. `ns` adds up, from each reading to the next, the most that any CPU lost. */
	struct steal_reading {
		uint64_t at, ns;
	} readings[STEAL_READINGS];
	size_t count;
};

/* Reads /proc/stat, unless the last reading is younger than `max_age_ns`. */
void steal_history_update(struct steal_history *history, uint64_t max_age_ns);
/* The most that one thread can have lost since then, as far as the history reaches. */
uint64_t steal_history_since(const struct steal_history *history, uint64_t start_ns);
void steal_history_free(struct steal_history *history);
