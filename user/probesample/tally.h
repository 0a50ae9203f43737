/* The counts of a run: the kernel's and the recorder's, per site and in total. */
#pragma once

#include "probesample.h"
#include "probesample/recorder.h"

struct tally {
	struct site_counts total, by_site[MAX_SITES];
	/* Hits that never reached the program. */
	uint64_t missed;
};

/* `counts` holds each CPU's sites in turn. */
void tally_read(struct tally *tally, const volatile struct site_counts *counts, size_t site_count);
/* While samples may still be in the rings, `lost` holds only the losses that are certain. */
struct recording_counts tally_counts(const struct tally *tally, const struct recorder *recorder,
				     bool is_final);
void tally_report(const struct tally *tally, const struct recorder *recorder, struct report *report,
		  struct report *lost);
