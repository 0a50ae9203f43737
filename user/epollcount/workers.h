/* `herd` and `imbalance`: what goes wrong between the workers of one server. */
#pragma once

#include "epollcount/earlier.h"
#include "epollcount/look.h"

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
struct family {
	VECTOR(struct loop *) loops;
	VECTOR(struct worker) workers;
	/* Its findings are kept under this. */
	uint64_t serial;
	uint64_t recent_events;
	struct backoff herd_backoff;
	/* Its threads woke together in the last window. */
	bool is_in_step;
	/* They share a source too, and the look that will tell is not over. */
	bool may_be_herd;
	/* A look's finding, which is repeated for as long as that lasts; or NULL. */
	struct report *herd;
	uint64_t compared_at;
};

struct families {
	/* By the parent's pid. */
	struct table all;
	/* From a tid to its voluntary switches: in the last window, and at the start of a look. */
	struct table switches, switches_before_look;
	/* How many of the looked-at family's waits were from before the run, as the look began. */
	size_t unhooked_before_look;
};

/* At the end of a window, the loops must still have its counts. */
void families_gather(struct families *families, const struct ledger *ledger,
		     const struct earlier *earlier, bool ends_window);
void families_free(struct families *families);
struct family *family_of(struct families *families, const struct loop *loop);
uint64_t *switches_of(struct table *switches, uint32_t tid);
/* Fills `registered` with those of low numbers, as listeners have, unless that is still fresh. */
void loop_read_shareable(struct loop *loop, uint64_t now);

void imbalance_check(struct family *family, uint64_t now);
/* Whether a look is due. If so, the family's loops have been added to it. */
bool herd_prepare_look(struct family *family, struct look *look, uint64_t now);
/*
 * BPF counts the wake-ups of waits that lie within a look; these two count those of the rest. Call
 * them after look_begin() and before look_end(), so that no wake-up lacks its event.
 */
void herd_note_switches(struct families *families, const struct look *look);
/* With families that were gathered after look_stop_counting(). */
uint64_t herd_edge_wakeups(struct families *families, const struct look *look);
void herd_judge(struct families *families, struct look *look, uint64_t edge_wakeups);
