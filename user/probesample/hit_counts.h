/* What BPF has counted at each site, summed over its shards. */
#pragma once

#include "probesample.h"
#include "probesample/plan.h"

struct hit_counts {
	const struct plan *plan;
	/* BPF's map: each shard's sites in turn. */
	const volatile struct site_counts *shared;
	size_t shards;
	/* Of the whole run, as of hit_counts_read(); and of the interval, as of
	 * hit_counts_report(). */
	struct site_counts total, delta;
	/* Hits that never reached the program. */
	uint64_t missed;
	/* What earlier intervals have reported: by site, or NULL; and of `missed`. */
	struct site_counts *reported;
	__u64 reported_missed;
};

void hit_counts_read(struct hit_counts *counts);
/* For --return: calls that were entered, and not seen to return. */
uint64_t hit_counts_unreturned(const struct hit_counts *counts);
/* Adds the interval's counts, in all and by site. `samples` is by site too, or NULL. */
void hit_counts_report(struct hit_counts *counts, const uint64_t *samples, struct report *report);
