/* `herd` and `imbalance`: what goes wrong between the workers of one server. */
#pragma once

#include "epollcount/counters/preexisting.h"
#include "epollcount/diagnose/capture.h"

#define MAX_WORKERS 1024

struct worker {
	uint32_t tid;
	struct loop *loop;
	/* Voluntary switches as its wait began, plus one, if that was during a look; or 0. */
	uint64_t switches_on_entry;
	/* When its wait began, 1 if that was before the run, or 0 if it is not waiting. */
	uint64_t waiting_since;
	/* Voluntary switches when a wait from before a look last returned during one. */
	uint64_t switches_on_return;
};

/* Loops of one process, or of processes with one parent: those that may share a listener. */
struct worker_group {
	VECTOR(struct loop *) loops;
	VECTOR(struct worker) workers;
	/* Its findings are kept under this. */
	uint64_t serial;
	uint64_t recent_events;
	struct backoff herd_backoff;
	/* Its threads woke together in the last window. */
	bool wakes_together;
	/* They share a source too, and the look that will tell is not over. */
	bool may_be_herd;
	/* A look's finding, which is repeated for as long as that lasts; or NULL. */
	struct finding *herd;
	uint64_t compared_at;
};

struct worker_groups {
	/* By the parent's pid. */
	struct table all;
	/* From a tid to its voluntary switches: in the last window, and at the start of a look. */
	struct table switches, switches_before_capture;
	/* How many of the looked-at family's waits were from before the run, as the look began. */
	size_t preexisting_before_capture;
};

/* At the end of a window, the loops must still have its counts. */
void worker_groups_gather(struct worker_groups *groups, const struct row_table *table,
			  const struct preexisting *preexisting, bool ends_window);
void worker_groups_free(struct worker_groups *groups);
struct worker_group *worker_group_of(struct worker_groups *groups, const struct loop *loop);
uint64_t *switches_of(struct table *switches, uint32_t tid);
/* Fills `registered` with those of low numbers, as listeners have, unless that is still fresh. */
void loop_read_shareable(struct loop *loop, uint64_t now);

void imbalance_check(struct worker_group *group, uint64_t now);
/* Whether a look is due. If so, the family's loops have been added to it. */
bool herd_prepare_capture(struct worker_group *group, struct capture *capture, uint64_t now);
/*
 * BPF counts the wake-ups of waits that lie within a look; these two count those of the rest. Call
 * them after capture_begin() and before capture_end(), so that no wake-up lacks its event.
 */
void herd_note_switches(struct worker_groups *groups, const struct capture *capture);
/* With families that were gathered after capture_stop_counting(). */
uint64_t herd_edge_wakeups(struct worker_groups *groups, const struct capture *capture);
void herd_check(struct worker_groups *groups, struct capture *capture, uint64_t edge_wakeups);
