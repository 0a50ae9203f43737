/* The Prometheus metrics of --count-by and --hist. */
#pragma once

#include "probesample/replay/values.h"
#include "probesample/sinks/sink.h"

/* Rejects a key that reads a pid or tid. The `probe` label is `path`'s name, without ".prom". */
int aggregate_metrics_prepare(struct metrics *metrics, const struct plan *plan, const char *path);
/* Adds the interval's hit counts, and sets the gauges. */
void aggregate_metrics_add_counts(struct metrics *metrics, const struct sampler *sampler);
/* Adds one key's deltas for the interval. `key` is NULL without --count-by. */
void aggregate_metrics_add_row(struct metrics *metrics, const struct plan *plan,
			       const struct shown_value *key, const struct aggregate *row);
