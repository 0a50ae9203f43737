/*
 * Metrics in Prometheus's text format. A report covers one interval; these series are cumulative.
 */
#pragma once

#include "lib/base/table.h"

#include <stdint.h>

/* The most distinct values that one label can have. Further ones become "[other]". */
#define METRICS_MAX_LABEL_VALUES 100

enum metric_type {
	METRIC_COUNTER,
	/* Holds the latest interval's value; 0 if that had none. */
	METRIC_GAUGE,
	METRIC_HISTOGRAM,
};

struct metric {
	/* Without the tool's name, which is added as a prefix. */
	const char *name;
	enum metric_type type;
	const char *help;
	/* Values are given in nanoseconds, and written in seconds. */
	bool is_time;
	/* Fixed histogram bounds: 2^first_power to 2^last_power, each minus `bound_offset`. */
	unsigned int first_power, last_power, bound_offset;
};

/* Up to two labels. A NULL name ends the list, and a NULL value becomes "[unknown]". */
struct labels {
	const char *name, *value, *second_name, *second_value;
};

struct metrics {
	const char *tool;
	/* NULL without --prom-file. */
	char *path;
	/* Optional: a label that every series has. */
	const char *own_label, *own_value;
	struct table families, label_values;
};

/* Fails unless the file's directory can be written. */
int metrics_open(struct metrics *metrics, const char *tool, const char *path);
void metrics_begin_interval(struct metrics *metrics);
void metrics_add(struct metrics *metrics, const struct metric *metric, struct labels labels,
		 uint64_t amount);
/* Adds `count` observations to the histogram bucket that covers `up_to`, and `sum` to its _sum. */
void metrics_observe(struct metrics *metrics, const struct metric *metric, struct labels labels,
		     uint64_t up_to, uint64_t count, uint64_t sum);
/* Replaces the file atomically, with rename(). */
int metrics_write(const struct metrics *metrics);
