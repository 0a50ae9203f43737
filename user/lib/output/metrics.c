/* Accumulates Prometheus series, and writes them for node_exporter's textfile collector. */
#include "lib/output/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

#define MAX_BOUNDS 64

struct series {
	/* The value, or a histogram's sum. 64 bits of nanoseconds overflow with many threads. */
	__uint128_t value;
	/* Not cumulative. The one after the last bound is the overflow. */
	uint64_t counts[MAX_BOUNDS + 1];
};

struct family {
	const struct metric *metric;
	/* Keyed by the formatted label string. */
	struct table series;
};

/* node_exporter reads only *.prom, so it never sees a half-written temporary file. */
static char *temporary_for(const char *path)
{
	return xasprintf("%s.tmp", path);
}

static FILE *create_anew(const char *temporary)
{
	FILE *file;
	int fd;

	unlink(temporary);
	fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	file = fd < 0 || fchmod(fd, 0644) ? NULL : fdopen(fd, "w");
	if (!file && fd >= 0)
		close(fd);
	return file;
}

int metrics_open(struct metrics *metrics, const char *tool, const char *path)
{
	struct stat status;
	char *temporary;
	FILE *file;
	int err;

	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return error_usage("--prom-file: %s exists and is not a regular file", path);
	temporary = temporary_for(path);
	err = path_check_output(path) ?: path_check_output(temporary);
	file = err ? NULL : create_anew(temporary);
	if (!err && !file)
		err = error_system(errno, "--prom-file: cannot write %s", temporary);
	if (file) {
		fclose(file);
		unlink(temporary);
		metrics->tool = tool;
		metrics->path = xstrdup(path);
	}
	free(temporary);
	return err;
}

void metrics_begin_interval(struct metrics *metrics)
{
	table_for_each(struct family, family, &metrics->families)
		if (family->metric->type == METRIC_GAUGE)
			table_for_each(struct series, series, &family->series)
				series->value = 0;
}

static void append_label(struct metrics *metrics, char **text, const char *name, const char *bytes)
{
	struct table *values =
		table_get(&metrics->label_values, name, strlen(name), sizeof(*values), NULL);
	char *value = text_for_terminal(bytes ?: "[unknown]");
	const char *next = value;

	if (table_count(values) < METRICS_MAX_LABEL_VALUES)
		table_intern(values, value);
	if (!table_find(values, value, strlen(value)))
		next = "[other]";
	xappendf(text, ",", "%s=\"", name);
	while (*next) {
		int plain = (int)strcspn(next, "\\\"");

		if (plain)
			xappendf(text, "", "%.*s", plain, next);
		else
			xappendf(text, "", "\\%c", *next);
		next += plain ?: 1;
	}
	xappendf(text, "", "\"");
	free(value);
}

static struct series *series_of(struct metrics *metrics, const struct metric *metric,
				const struct labels *labels)
{
	struct family *family = table_get(&metrics->families, metric->name, strlen(metric->name),
					  sizeof(*family), NULL);
	struct series *series;
	char *text = NULL;

	family->metric = metric;
	if (metrics->own_label)
		append_label(metrics, &text, metrics->own_label, metrics->own_value);
	if (labels->name)
		append_label(metrics, &text, labels->name, labels->value);
	if (labels->name && labels->second_name)
		append_label(metrics, &text, labels->second_name, labels->second_value);
	series = table_get(&family->series, text ?: "", strlen(text ?: ""), sizeof(*series), NULL);
	free(text);
	return series;
}

void metrics_add(struct metrics *metrics, const struct metric *metric, struct labels labels,
		 uint64_t amount)
{
	series_of(metrics, metric, &labels)->value += amount;
}

static uint64_t bound_at(const struct metric *metric, unsigned int index)
{
	return (UINT64_C(1) << (metric->first_power + index)) - metric->bound_offset;
}

static unsigned int bound_count(const struct metric *metric)
{
	return metric->last_power - metric->first_power + 1;
}

void metrics_observe(struct metrics *metrics, const struct metric *metric, struct labels labels,
		     uint64_t up_to, uint64_t count, uint64_t sum)
{
	struct series *series = series_of(metrics, metric, &labels);
	unsigned int index = 0;

	while (index < bound_count(metric) && bound_at(metric, index) < up_to)
		index++;
	series->counts[index] += count;
	series->value += sum;
}

/* Avoids floating point where it can, so that a bucket's `le` label is the same on every host. */
static void put_amount(const struct metric *metric, __uint128_t amount, FILE *out)
{
	if (metric->is_time)
		fprintf(out, "%" PRIu64 ".%09" PRIu64, (uint64_t)(amount / NS_PER_SECOND),
			(uint64_t)(amount % NS_PER_SECOND));
	else if (amount <= UINT64_MAX)
		fprintf(out, "%" PRIu64, (uint64_t)amount);
	else
		fprintf(out, "%.17g", (double)amount);
}

static void put_name(const char *name, const char *suffix, const char *labels, FILE *out)
{
	fprintf(out, "%s%s%s%s%s ", name, suffix, *labels ? "{" : "", labels, *labels ? "}" : "");
}

static void put_series(const char *name, const struct metric *metric, const struct series *series,
		       FILE *out)
{
	bool is_histogram = metric->type == METRIC_HISTOGRAM;
	const char *labels = table_key(series, NULL);
	uint64_t count = 0;

	for (unsigned int i = 0; is_histogram && i <= bound_count(metric); i++) {
		fprintf(out, "%s_bucket{%s%sle=\"", name, labels, *labels ? "," : "");
		if (i < bound_count(metric))
			put_amount(metric, bound_at(metric, i), out);
		else
			fputs("+Inf", out);
		count += series->counts[i];
		fprintf(out, "\"} %" PRIu64 "\n", count);
	}
	put_name(name, is_histogram ? "_sum" : "", labels, out);
	put_amount(metric, series->value, out);
	fputc('\n', out);
	if (is_histogram) {
		put_name(name, "_count", labels, out);
		fprintf(out, "%" PRIu64 "\n", count);
	}
}

static void put_families(const struct metrics *metrics, FILE *out)
{
	static const char *const types[] = { "counter", "gauge", "histogram" };

	table_for_each(struct family, family, &metrics->families) {
		const struct metric *metric = family->metric;
		char *name = xasprintf("%s_%s", metrics->tool, metric->name);

		fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, metric->help, name,
			types[metric->type]);
		table_for_each(struct series, series, &family->series)
			put_series(name, metric, series, out);
		free(name);
	}
}

int metrics_write(const struct metrics *metrics)
{
	char *temporary = temporary_for(metrics->path);
	FILE *file = create_anew(temporary);
	bool is_whole = file != NULL;
	int err = 0;

	if (file) {
		put_families(metrics, file);
		is_whole = !ferror(file);
		is_whole &= !fclose(file);
	}
	if (!is_whole || rename(temporary, metrics->path)) {
		err = error_system(errno, "cannot write %s", metrics->path);
		unlink(temporary);
	}
	free(temporary);
	return err;
}
