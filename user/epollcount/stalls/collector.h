/* Reads BPF's stall records and snapshots, follows the stalls that go on, and hands each one on. */
#pragma once

#include "epollcount/stalls/stall.h"
#include "epollcount/stalls/steal.h"

struct stall_collector {
	/* Set by the owner. */
	struct row_table *rows;
	struct unwinder *unwinder;
	void (*on_stall)(struct stall *stall);

	struct ring_buffer *ring;
	const volatile struct thread_clock *clocks;
	/* By a loop's serial: what is known so far of its latest long busy stretch. */
	struct table stretches;
	struct steal_history steal;
};

/* Call before the BPF object is loaded. */
void stall_collector_configure(struct epollcount_bpf *skel);
int stall_collector_open(struct stall_collector *collector);
/* Readable when the ring is filling up. */
int stall_collector_fd(const struct stall_collector *collector);
/* Call before each row_table_update(), which frees the rows that the records name. */
void stall_collector_drain(struct stall_collector *collector);
/* Call at every poll. */
void stall_collector_poll(struct stall_collector *collector);
/* Call just before a report: hands on the stalls and delays that go on. */
void stall_collector_conclude(struct stall_collector *collector);
void stall_collector_forget(struct stall_collector *collector, const struct row_tracker *loop);
void stall_collector_close(struct stall_collector *collector);
