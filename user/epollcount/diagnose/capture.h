/*
 * Event capture: briefly records some loops' events, and their processes' system calls on each fd.
 */
#pragma once

#include "epollcount/diagnose/loop.h"

#define UNCOUNTED_SUCCESSES UINT32_MAX

struct captured_loop {
	struct loop *loop;
	/* During the capture, the loop's counters at its start. Afterwards, their deltas. */
	__u64 counters[COUNTERS];
	/* Filled by capture_end(): from an event's epoll_data to its struct event_count. */
	struct table event_counts;
};

struct capture {
	struct row_table *table;
	VECTOR(struct captured_loop) loops;
	struct bpf_link *link;
	uint64_t started_at, length_ns;
	/* Filled by capture_end(): from struct fd_use_key to struct fd_use. */
	struct table uses;
	/* Runs of capture_fd_use() that the kernel skipped: in total, and during this capture. */
	__u64 all_skips, skips;
	/* Inconclusive captures in the whole run, which are reported as `inconclusive_look`. */
	uint64_t inconclusive;
};

static inline void capture_add(struct capture *capture, struct loop *loop)
{
	vector_push(&capture->loops)->loop = loop;
}

/* False if the sys_exit program cannot be attached. */
bool capture_begin(struct capture *capture);
/* How many waits of the busiest loop have returned events, or polled in vain, so far. */
uint64_t capture_returns(const struct capture *capture);
/* Stops counting events. Uses of fds are recorded until capture_end(), which must follow. */
void capture_stop_counting(struct capture *capture);
void capture_end(struct capture *capture);
/* After capture_stop_counting(): the waits that returned events, or polled in vain. */
uint64_t capture_waits(const struct captured_loop *captured);
/* An fd that was used after the `fd_uses` map filled up has UNCOUNTED_SUCCESSES. */
struct fd_use capture_use_of(const struct capture *capture, const struct loop *loop, int fd);
/* How many requests the loop's process submitted to io_uring. Their fds are not seen. */
uint64_t capture_submissions(const struct capture *capture, const struct loop *loop);
/* How many of the loop's waits returned events while the kernel was skipping capture_fd_use(). */
uint64_t capture_unobserved_returns(const struct capture *capture,
				    const struct captured_loop *captured);
/* Also ends the capture if it is still running. */
void capture_free(struct capture *capture);
