/* A profile of one or more stalls: where the time went, and the stacks of each part of it. */
#pragma once

#include "epollcount/stalls/reasons.h"
#include "epollcount/stalls/sample.h"
#include "lib/output/time_split.h"

#define MAX_WAKERS 8

/* A zeroed profile is empty. */
struct stall_profile {
	struct time_split time;
	/* How often the thread went to sleep. */
	uint64_t sleeps;
	/* Weighted in nanoseconds. */
	struct call_tree stacks[TIME_PARTS];
	/* Of the time asleep, and of all the time that has stacks. */
	uint64_t reason_ns[WAIT_UNKNOWN + 1], activity_ns[ACTIVITY_UNKNOWN + 1];
	struct waker_time {
		struct waker waker;
		uint64_t ns;
	} wakers[MAX_WAKERS];
};

/*
 * Adds the stacks of one stall, but not its `time`. The samples of each part are scaled to the time
 * that was measured for it.
 */
void stall_profile_add_samples(struct stall_profile *profile, const struct time_split *time,
			       sample_list *samples, struct unwinder *unwinder,
			       const struct row_tracker *process);
/* Adds `from`, with each part scaled to its length in `ns`. */
void stall_profile_merge(struct stall_profile *into, const struct stall_profile *from,
			 const uint64_t *ns);
void stall_profile_free(struct stall_profile *profile);

/* The time that the thread ran or slept: what is left without the waits that were imposed on it. */
static inline uint64_t stall_profile_own_ns(const struct stall_profile *profile)
{
	return profile->time.ns[PART_ON_CPU] + profile->time.ns[PART_SLEEPING];
}

/* The larger part of that. */
static inline enum time_part stall_profile_own_part(const struct stall_profile *profile)
{
	return profile->time.ns[PART_SLEEPING] > profile->time.ns[PART_ON_CPU] ? PART_SLEEPING
									       : PART_ON_CPU;
}

/* Each is the one that has over half of the time; or else unknown, or NULL. */
enum wait_reason stall_profile_wait_reason(const struct stall_profile *profile);
enum activity stall_profile_activity(const struct stall_profile *profile);
const struct waker *stall_profile_waker(const struct stall_profile *profile);
