/* Groups of one server's workers, and the `herd` and `imbalance` checks that compare them. */
#pragma once

#include "epollcount/counters/preexisting.h"
#include "epollcount/diagnose/capture.h"

#define MAX_WORKERS 1024

struct worker {
	uint32_t tid;
	struct loop *loop;
	/* Voluntary switches plus 1 on entry to the wait, during an event capture; otherwise 0. */
	uint64_t switches_on_entry;
	/* When the thread's wait began; 1 for a preexisting wait, and 0 if it is not waiting. */
	uint64_t waiting_since;
	/* Voluntary switches when a wait that predated an event capture last returned during it. */
	uint64_t switches_on_return;
};

/* Loops that may share a listener: their processes have one parent, and names that start alike. */
struct worker_group {
	VECTOR(struct loop *) loops;
	VECTOR(struct worker) workers;
	/* The key of the group's findings in findings_add(). */
	uint64_t serial;
	uint64_t recent_events;
	struct backoff herd_backoff;
	/* The group's threads woke about equally often in the last window. */
	bool wakes_together;
	/*
	 * The threads also share an fd, so a herd is suspected; `imbalance` is held back meanwhile.
	 */
	bool may_be_herd;
	/* The last event capture's finding, which is repeated while `wakes_together`; or NULL. */
	struct finding *herd;
	uint64_t compared_at;
};

struct worker_groups {
	/* Keyed by the parent's pid and the first 4 bytes of the process's name. */
	struct table all;
	/*
	 * From a tid to its voluntary switches: at the last window's end, and at a capture's start.
	 */
	struct table switches, switches_before_capture;
	/* How many preexisting waits the captured group had when the capture began. */
	size_t preexisting_before_capture;
};

/* Rebuilds the groups. With `ends_window`, call it before the loops' windows are cleared. */
void worker_groups_gather(struct worker_groups *groups, const struct row_table *table,
			  const struct preexisting *preexisting, bool ends_window);
void worker_groups_free(struct worker_groups *groups);
struct worker_group *worker_group_of(struct worker_groups *groups, const struct loop *loop);
uint64_t *switches_of(struct table *switches, uint32_t tid);
/* Caches the registrations with low fds, as listeners have, in `loop->registered` for 30 s. */
void loop_read_shareable(struct loop *loop, uint64_t now);

void imbalance_check(struct worker_group *group, uint64_t now);
/* Returns whether an event capture is due, and if so adds the group's loops to `capture`. */
bool herd_prepare_capture(struct worker_group *group, struct capture *capture, uint64_t now);
/*
 * BPF counts the wake-ups of waits that begin and end within a capture. The next two functions
 * count those of waits that cross its start or end. Call them after capture_begin() and before
 * capture_end() respectively, so that the event behind each wake-up is recorded too.
 */
void herd_note_switches(struct worker_groups *groups, const struct capture *capture);
/* Call worker_groups_gather() first, after capture_stop_counting(). */
uint64_t herd_boundary_wakeups(struct worker_groups *groups, const struct capture *capture);
void herd_check(struct worker_groups *groups, struct capture *capture, uint64_t boundary_wakeups);
