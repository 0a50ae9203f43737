/* The parts of preemptlat's report: setup, histograms, rankings, victims and verdict. */
#pragma once

#include "preemptlat/cpu_times.h"
#include "preemptlat/culprits.h"
#include "preemptlat/engines/engine.h"
#include "preemptlat/snapshot.h"
#include "preemptlat/victims/rows.h"

/* Text merges a histogram's lowest buckets to fit in this many lines, unless --per-cpu is given. */
#define HISTOGRAM_LINES 7

/* What is known of an interval, or of the whole run. */
struct summary {
	const struct setup *setup;
	const struct culprits *culprits;
	/* NULL without victims. */
	const struct victim_rows *victims;
	/* By CPU. */
	const struct cpu_time *times;
	uint64_t duration_ns, over_threshold, max_ns;
	/*
	 * With victims on PREEMPT_RT: the longest that expired timers still wait for their thread.
	 */
	struct overdue_timers {
		uint64_t ns;
		unsigned int cpu;
	} overdue;
	/* The stacks that the text has shown so far. */
	struct table *shown_stacks;
};

/* How the numbers were taken, and what they mean. */
void summary_report_setup(struct report *report, const struct setup *setup);
/* Adds `over_threshold`. With victims, the text has their waits beside it. */
void summary_report_over_threshold(struct report *report, const struct summary *summary);
/* Adds `preempt` and `irq`, and returns the larger of their maxima. */
uint64_t summary_report_histograms(struct report *report, const struct setup *setup,
				   const struct snapshot *snapshot);
/* Adds `cpus`, and for text those with the highest latency. `snapshot` may be NULL. */
void summary_report_cpus(struct report *report, const struct summary *summary,
			 const struct snapshot *snapshot);
/* Adds `operations`, `worst`, `sites` and `causes`. */
void summary_report_culprits(struct report *report, const struct summary *summary);
/* Adds `run_operations` and `run_sites`, for a summary of the whole run. */
void summary_report_whole_run(struct report *report, const struct summary *summary);
/* Adds `waits` and `victims`. */
void summary_report_victims(struct report *report, const struct summary *summary);
void summary_report_verdict(struct report *report, const struct summary *summary);
