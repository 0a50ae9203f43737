/* A deep look at some loops: for a moment, their events and their use of descriptors are noted. */
#pragma once

#include "epollcount/diagnose/loop.h"

#define UNCOUNTED_SUCCESSES UINT32_MAX

struct captured_loop {
	struct loop *loop;
	/* During the look: its counters before it. After: how far they grew. */
	__u64 counters[COUNTERS];
	/* After: from an event's user data to its struct event_count. */
	struct table event_counts;
};

struct capture {
	struct row_table *table;
	VECTOR(struct captured_loop) loops;
	struct bpf_link *link;
	uint64_t started_at, length_ns;
	/* After: from struct fd_use_key to struct fd_use. */
	struct table uses;
	/* Skipped runs of the program that notes uses: in all, and during this look. */
	__u64 all_skips, skips;
	/* Of the whole run: how often a look could not tell. */
	uint64_t inconclusive;
};

static inline void capture_add(struct capture *capture, struct loop *loop)
{
	vector_push(&capture->loops)->loop = loop;
}

/* False if the kernel refuses. */
bool capture_begin(struct capture *capture);
/* How many returns with events the busiest loop has had so far. */
uint64_t capture_returns(const struct capture *capture);
/* Uses are still noted until capture_end(), which must follow. */
void capture_stop_counting(struct capture *capture);
void capture_end(struct capture *capture);
/* Past the room for uses, an fd that was served has UNCOUNTED_SUCCESSES. */
struct fd_use capture_use_of(const struct capture *capture, const struct loop *loop, int fd);
/* How many of the loop's returns came while uses were not being noted. */
uint64_t capture_unobserved_returns(const struct capture *capture,
				    const struct captured_loop *captured);
/* Also ends it, if need be. */
void capture_free(struct capture *capture);
