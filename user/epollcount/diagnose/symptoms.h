/* Pure functions that decide from counts whether a loop shows a symptom. */
#pragma once

#include "epollcount/counters/totals.h"
#include "lib/base/clock.h"

/* Counters are judged over windows of this length. */
#define WINDOW_NS (250 * NS_PER_MS)
#define SMALLEST_HERD 3
#define MIN_EVENTS_COMPARED 100

enum symptom {
	SYMPTOM_NEVER_SLEEPS = 1 << 0,
	SYMPTOM_BUSY_POLL = 1 << 1,
	SYMPTOM_SATURATED = 1 << 2,
	SYMPTOM_IDLE_WAKEUPS = 1 << 3,
	SYMPTOM_EINTR_STORM = 1 << 4,
};

/* A set of enum symptom, for one loop in one window. */
unsigned int symptoms_of(const struct totals *window, uint64_t length_ns);
/* Those that count: the ones that two windows in a row have. */
unsigned int lasting_symptoms(unsigned int previous, unsigned int current, bool is_spin_ruled_out);
/* Whether a capture shows a spin. `futile` counts the events of fds that were never handled. */
bool is_spin(uint64_t returns, uint64_t wakeups, uint64_t futile);
/* Whether an fd was returned often, with next to no successful system calls on it. */
bool is_event_unhandled(uint64_t events, uint64_t successes);
/* Whether nearly all captured events are of fds that stayed ready and were never handled. */
bool is_mostly_unhandled(uint64_t neglected, uint64_t events);
/* Whether enough threads for a herd woke about equally often. `wakeups` has a count per thread. */
bool wake_together(const uint64_t *wakeups, size_t threads);
bool is_herd(uint64_t wakeups, uint64_t events);
/* `events` has a count per worker. */
bool is_imbalance(const uint64_t *events, size_t workers);

static inline uint64_t per_second(uint64_t count, uint64_t length_ns)
{
	return length_ns ? (uint64_t)((__uint128_t)count * NS_PER_SECOND / length_ns) : 0;
}
