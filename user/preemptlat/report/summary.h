/* The parts of preemptlat's report: setup, histograms, rankings and verdict. */
#pragma once

#include "preemptlat/culprits.h"
#include "preemptlat/engines/engine.h"
#include "preemptlat/snapshot.h"

/* How the numbers were taken, and what they mean. */
void summary_report_setup(struct report *report, const struct setup *setup);
/* Adds `preempt` and `irq`, and returns the larger of their maxima. */
uint64_t summary_report_histograms(struct report *report, const struct setup *setup,
				   const struct snapshot *snapshot);
/* Adds `worst`, `sites` and `causes`. */
void summary_report_culprits(struct report *report, const struct culprits *culprits);
/* Only the sites, under that key and heading. */
void summary_report_sites(struct report *report, const char *key, const char *label,
			  const struct culprits *culprits);
void summary_report_verdict(struct report *report, const struct setup *setup,
			    const struct culprits *culprits, uint64_t over_threshold,
			    uint64_t max_ns);
