/* Pure functions that decide from counts whether a loop shows a symptom. */
#pragma once

#include "epollcount/counters/totals.h"
#include "lib/base/clock.h"

/* Counters are judged over windows of this length. */
#define WINDOW_NS (250 * NS_PER_MS)
/* In waits a second. */
#define SLOWEST_SPIN 200
#define SMALLEST_HERD 3
#define MIN_EVENTS_COMPARED 100
/* So many short stalls or delays make a finding. */
#define SMALLEST_EPISODE 10

enum symptom {
	SYMPTOM_NEVER_SLEEPS = 1 << 0,
	SYMPTOM_BUSY_POLL = 1 << 1,
	SYMPTOM_SATURATED = 1 << 2,
	SYMPTOM_IDLE_WAKEUPS = 1 << 3,
	SYMPTOM_EINTR_STORM = 1 << 4,
	/* Its timeouts are zero, as an async runtime's are while a task can run. */
	SYMPTOM_NEVER_BLOCKS = 1 << 5,
};

/* A set of enum symptom, for one loop in one window. */
unsigned int symptoms_of(const struct totals *window, uint64_t length_ns);
/* Those that count: the ones that two windows in a row have. */
unsigned int lasting_symptoms(unsigned int previous, unsigned int current, bool is_spin_ruled_out);
/* Whether a loop's empty polls only fill the fractions of a millisecond that its timeouts lack. */
bool rounds_timeouts_down(const struct totals *window, uint64_t length_ns);
/* Whether a capture shows a spin. `futile` counts the events of fds that were never handled. */
bool is_spin(uint64_t returns, uint64_t wakeups, uint64_t futile);
/* Whether an fd was returned often, with next to no successful system calls on it. */
bool is_event_unhandled(uint64_t events, uint64_t successes);
/* Whether nearly all captured events are of fds that stayed ready and were never handled. */
bool is_mostly_unhandled(uint64_t neglected, uint64_t events);
/* Whether `feeds` came with nearly every return, and next to no `successes` on other fds. */
bool feeds_itself(uint64_t feeds, uint64_t returns, uint64_t successes);
/* The same, for `ends` reads that returned 0. An async runtime makes many between two waits. */
bool rereads_end_of_file(uint64_t ends, uint64_t waits, uint64_t successes);
/* Whether short stalls or delays of `ns` in all are a large share of `length_ns`. */
bool is_large_share(uint64_t ns, uint64_t length_ns);
/* For an episode of delays. `stall_ns` is --blocked. */
bool are_notable_delays(uint64_t count, uint64_t max_ns, uint64_t throttled_ns, uint64_t stall_ns);
/* For bytes that have been unread for `ns`, of which the loop spent `waiting_ns` in waits. */
bool is_stranded(uint64_t ns, uint64_t waiting_ns);
/* For a listener whose first connection has waited for `ns`. */
bool is_backlog(uint64_t ns);
/* Whether enough threads for a herd woke about equally often. `wakeups` has a count per thread. */
bool wake_together(const uint64_t *wakeups, size_t threads);
bool is_herd(uint64_t wakeups, uint64_t events);
/* `events` has a count per worker. */
bool is_imbalance(const uint64_t *events, size_t workers);
/* Whether some worker would get `most` of `all` things by chance less than once in 1,000 times. */
bool is_beyond_chance(uint64_t most, uint64_t all, size_t workers);
/* Enough windows to span a scan of the loop's sockets. */
#define STEADY_WINDOWS 3
/* Whether each of those windows had events, and at least an eighth as many as any other. */
bool is_steady(const uint64_t events[STEADY_WINDOWS]);

static inline uint64_t per_second(uint64_t count, uint64_t length_ns)
{
	return length_ns ? (uint64_t)((__uint128_t)count * NS_PER_SECOND / length_ns) : 0;
}
