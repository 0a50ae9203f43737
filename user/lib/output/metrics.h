/* Prometheus's text format. Reports cover one interval; these series add them up. */
#pragma once

#include "lib/base/table.h"

#include <stdint.h>

/* The values of one label. Further ones become "[other]". */
#define METRICS_MAX_LABEL_VALUES 100

enum metric_type {
	METRIC_COUNTER,
	/* Holds the latest interval's value; 0 if that had none. */
	METRIC_GAUGE,
	METRIC_HISTOGRAM,
};

struct metric {
	/* Without the tool's name, which goes before it. */
	const char *name;
	enum metric_type type;
	const char *help;
	/* Values come in nanoseconds, and go out in seconds. */
	bool is_time;
	/* A histogram's bounds are 2^first to 2^last, less `bound_offset`, on every host. */
	unsigned int first_power, last_power, bound_offset;
};

/* Up to two. A NULL name ends them, and a NULL value is "[unknown]". */
struct labels {
	const char *name, *value, *second_name, *second_value;
};

struct metrics {
	const char *tool;
	/* NULL for none. */
	char *path;
	/* Optional: a label that every series has. */
	const char *own_label, *own_value;
	struct table families, label_values;
};

/* Fails unless the file's folder can be written. */
int metrics_open(struct metrics *metrics, const char *tool, const char *path);
void metrics_begin_interval(struct metrics *metrics);
void metrics_add(struct metrics *metrics, const struct metric *metric, struct labels labels,
		 uint64_t amount);
/* Adds `count` values, whose report's bucket ends at `up_to`, and `sum` to the sum of all. */
void metrics_observe(struct metrics *metrics, const struct metric *metric, struct labels labels,
		     uint64_t up_to, uint64_t count, uint64_t sum);
/* Replaces the file in one step. */
int metrics_write(const struct metrics *metrics);
