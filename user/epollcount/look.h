/* A deep look at some loops: for a moment, their events and their use of descriptors are noted. */
#pragma once

#include "epollcount/loop.h"

#define UNCOUNTED_SUCCESSES UINT32_MAX

struct looked_at {
	struct loop *loop;
	/* During the look: its counters before it. After: how far they grew. */
	__u64 counters[COUNTERS];
	/* After: from an event's user data to its struct sighting. */
	struct table sightings;
};

struct look {
	struct ledger *ledger;
	VECTOR(struct looked_at) loops;
	struct bpf_link *link;
	uint64_t started_at, length_ns;
	/* After: from struct fd_use_key to struct fd_use. */
	struct table uses;
	/* Skipped runs of the program that notes uses: in all, and during this look. */
	__u64 all_skips, skips;
	/* Of the whole run: how often a look could not tell. */
	uint64_t inconclusive;
};

static inline void look_add(struct look *look, struct loop *loop)
{
	vector_push(&look->loops)->loop = loop;
}

/* False if the kernel refuses. */
bool look_begin(struct look *look);
/* How many returns with events the busiest loop has had so far. */
uint64_t look_returns(const struct look *look);
/* Uses are still noted until look_end(), which must follow. */
void look_stop_counting(struct look *look);
void look_end(struct look *look);
/* Past the room for uses, an fd that was served has UNCOUNTED_SUCCESSES. */
struct fd_use look_use_of(const struct look *look, const struct loop *loop, int fd);
/* How many of the loop's returns came while uses were not being noted. */
uint64_t look_blind_returns(const struct look *look, const struct looked_at *one);
/* Also ends it, if need be. */
void look_free(struct look *look);
