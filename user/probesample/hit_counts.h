/* What BPF has counted at each site, summed over its shards. */
#pragma once

#include "probesample.h"
#include "probesample/plan.h"

struct hit_counts {
	const struct plan *plan;
	/* BPF's `sites` map, mmapped: indexed by shard, then site. */
	const volatile struct site_counts *shared;
	size_t shards;
	const volatile struct call_counts *shared_calls;
	/*
	 * The run's totals, set by hit_counts_read(), and the interval's deltas, set by
	 * hit_counts_report().
	 */
	struct site_counts total, delta;
	/* Hits for which the kernel skipped the BPF program. */
	uint64_t missed;
	struct call_counts calls;
	uint64_t late_processes, module_reloads, faulted;
	/*
	 * The totals as of the previous report. `reported` is per site, and NULL before the first.
	 */
	struct site_counts *reported;
	__u64 reported_missed, reported_late, reported_reloads, reported_faulted;
	struct call_counts reported_calls;
	/* The interval's unwound calls, set by hit_counts_report(). */
	uint64_t unwound;
};

void hit_counts_read(struct hit_counts *counts);
/* Hits and calls that never got as far as the sink, or for which it had no room. */
uint64_t hit_counts_lost(const struct hit_counts *counts);
/* For --return: calls that were entered, and are not known to have ended. */
uint64_t hit_counts_unreturned(const struct hit_counts *counts);
/*
 * Adds the interval's deltas to `report`, and those of each site to `sites`. `samples` is indexed
 * by site, or NULL.
 */
void hit_counts_report(struct hit_counts *counts, const uint64_t *samples, struct report *report,
		       struct report *sites);
