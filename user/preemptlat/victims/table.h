/* User space's side of the victim table: see bpf/preemptlat/victim_table.bpf.h. */
#pragma once

#include "lib/base/clock.h"
#include "preemptlat/tracer.h"
#include "preemptlat/victims/rows.h"

/* A shorter wait that is open when a report is due is left to the interval in which it ends. */
#define SHORTEST_OPEN_WAIT_NS (10 * NS_PER_MS)

struct victim_table {
	struct preemptlat_bpf *skel;
	const volatile struct victim_set *sets;
	const volatile struct victim *slots;
	const volatile struct thread_clock *clocks;
	/* By struct victim_key: the counts as last read. */
	struct table seen;
	struct victim_rows interval, whole_run;
	/* Only the HTML page needs `whole_run`. */
	bool keeps_whole_run;
};

/* Sizes the maps, before they are loaded. */
void victim_table_configure(struct preemptlat_bpf *skel, size_t cpu_count);
int victim_table_open(struct victim_table *table, struct preemptlat_bpf *skel);
/* Call once counting has begun. It opens the waits of the threads that are runnable already. */
void victim_table_begin(const struct victim_table *table);
/* Has BPF send a record of each open wait that is longer than `above_ns` already. */
void victim_table_request_open_waits(const struct victim_table *table, uint32_t interval,
				     uint64_t above_ns);
/* Adds the deltas of every live victim, for the interval that has just ended. */
void victim_table_read(struct victim_table *table, uint32_t interval);
void victim_table_add_exit(struct victim_table *table, const struct victim *victim,
			   uint32_t interval);
void victim_table_add_wait(struct victim_table *table, const struct victim_wait *wait);
void victim_table_close(struct victim_table *table);
