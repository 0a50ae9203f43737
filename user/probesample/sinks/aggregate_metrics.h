/* The Prometheus metrics of --count-by, --sum and --hist. */
#pragma once

#include "probesample/sinks/tally.h"

/* Rejects a key that reads a pid or tid. The `probe` label is `path`'s name, without ".prom". */
int aggregate_metrics_prepare(struct metrics *metrics, const struct plan *plan, const char *path);
/* Adds the interval's hit counts, and sets the gauges. */
void aggregate_metrics_add_counts(struct metrics *metrics, const struct sampler *sampler);
/* Adds one row's deltas for the interval. */
void aggregate_metrics_add_row(struct metrics *metrics, const struct plan *plan,
			       const struct tally_row *row);
