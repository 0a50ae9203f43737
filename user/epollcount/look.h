/* A deep look at some loops: for a moment, their events and their use of descriptors are noted. */
#pragma once

#include "epollcount/loop.h"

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
	/* After: from struct fd_use_key to struct fd_use. Unless `has_all_uses`, some are missing.
	 */
	struct table uses;
	bool has_all_uses;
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
struct fd_use look_use_of(const struct look *look, const struct loop *loop, int fd);
/* Also ends it, if need be. */
void look_free(struct look *look);
