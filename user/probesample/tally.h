/* The counts of a run: the kernel's and the recorder's, per site and in total. */
#pragma once

#include "probesample.h"
#include "probesample/recorder.h"

struct tally {
	const struct plan *plan;
	/* The kernel's: each shard's sites in turn. */
	const volatile struct site_counts *shared;
	size_t shards;
	struct site_counts total;
	/* Hits that never reached the program. */
	uint64_t missed;
	/* What earlier intervals have reported: by site, or NULL; and of `missed`. */
	struct site_counts *reported;
	__u64 reported_missed;
};

void tally_read(struct tally *tally);
/* While samples may still be in the rings, `lost` holds only the losses that are certain. */
struct recording_counts tally_counts(const struct tally *tally, const struct recorder *recorder,
				     bool is_final);
/* Adds what has happened since the last report. */
void tally_report(struct tally *tally, const struct recorder *recorder, struct report *report,
		  struct report *lost);
