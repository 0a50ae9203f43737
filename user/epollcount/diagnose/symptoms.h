/* The thresholds. docs/epollcount.md lists them. */
#pragma once

#include "epollcount/counters/totals.h"
#include "lib/base/clock.h"

/* Counters are judged over windows of this length. */
#define WINDOW_NS (250 * NS_PER_MS)
#define SMALLEST_HERD 3
#define FEWEST_EVENTS_COMPARED 100

enum symptom {
	SYMPTOM_NEVER_SLEEPS = 1,
	SYMPTOM_BUSY_POLL = 2,
	SYMPTOM_SATURATED = 4,
	SYMPTOM_IDLE_WAKEUPS = 8,
	SYMPTOM_EINTR_STORM = 16,
};

/* A set of enum symptom, for one loop in one window. */
unsigned int symptoms_of(const struct totals *window, uint64_t length_ns);
/* After a deep look: whether `futile` events, of fds that were left alone, make a spin. */
bool is_spin(uint64_t returns, uint64_t wakeups, uint64_t futile);
bool is_futile(uint64_t event_counts, uint64_t successes);
/* Whether the events that were seen are of fds that stayed ready, with nothing done to them. */
bool is_mostly_neglected(uint64_t neglected, uint64_t event_counts);
/* Of threads that share a source: whether enough of them woke about equally often. */
bool wake_together(const uint64_t *wakeups, size_t threads);
bool is_herd(uint64_t wakeups, uint64_t events);
/* Of the events that each worker got. */
bool is_imbalance(const uint64_t *events, size_t workers);

static inline uint64_t per_second(uint64_t count, uint64_t length_ns)
{
	return length_ns ? (uint64_t)((__uint128_t)count * NS_PER_SECOND / length_ns) : 0;
}
