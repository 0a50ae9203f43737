/* Arithmetic on the BPF programs' histograms, and their conversion to reports and metrics. */
#pragma once

#include "lib/output/metrics.h"
#include "lib/output/report.h"

#include <histogram.h>

/* The delta of two snapshots. The maximum cannot be subtracted, so it is taken from `now`. */
void histogram_subtract(struct histogram *out, const struct histogram *now,
			const struct histogram *before);
void histogram_merge(struct histogram *into, const struct histogram *from);
uint64_t histogram_count(const struct histogram *histogram);
/* Accurate to 3.2%. False if the histogram is empty, or the rank is in the overflow bucket. */
bool histogram_percentile(const struct histogram *histogram, unsigned int per_mille, uint64_t *ns);

/* Adds `count`, `sum_ns`, `mean_ns`, `p50_ns`, `p99_ns`, `p999_ns` and `max_ns`. */
void report_histogram_summary(struct report *parent, const struct histogram *histogram);
/* Adds `buckets`, one per power of two, and `overflow`. Text has `max_lines`, unless that is 0. */
void report_histogram_buckets(struct report *parent, const char *label,
			      const struct histogram *histogram, size_t max_lines);
/* The same from one count per power of two, from 16 ns up; the last is the overflow. */
void report_octave_buckets(struct report *parent, const char *label, const __u64 *counts,
			   size_t max_lines);
/* The same for linear buckets: counts[i] ends at (i + 1) * width_ns; the last is the overflow. */
void report_linear_buckets(struct report *parent, const char *label, const __u64 *counts,
			   size_t size, uint64_t width_ns);

/* Each adds the values to a histogram metric. */
void metrics_observe_histogram(struct metrics *metrics, const struct metric *metric,
			       struct labels labels, const struct histogram *histogram);
void metrics_observe_octaves(struct metrics *metrics, const struct metric *metric,
			     struct labels labels, const __u64 *counts, uint64_t sum_ns);
