/* The Prometheus metrics of --count-by and --hist. */
#pragma once

#include "probesample/replay/values.h"
#include "probesample/sinks/sink.h"

/* Refuses a key that reads a pid. The file's name becomes the label that tells runs apart. */
int aggregate_metrics_prepare(struct metrics *metrics, const struct plan *plan, const char *path);
/* The interval's counts of hits, and the gauges. */
void aggregate_metrics_add_counts(struct metrics *metrics, const struct sampler *sampler);
/* One key's share of the interval. `key` is NULL without --count-by. */
void aggregate_metrics_add_row(struct metrics *metrics, const struct plan *plan,
			       const struct shown_value *key, const struct aggregate *row);
