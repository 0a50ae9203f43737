#include "probesample/metrics.h"

#include "output/output.h"
#include "probesample.h"

static const struct metric hits = { "hits_total", METRIC_COUNTER, "Calls of the probed function." };
static const struct metric unknown = { "unknown_total", METRIC_COUNTER,
				       "Hits whose filter was unknown." };
static const struct metric matches = { "matches_total", METRIC_COUNTER,
				       "Hits that passed the filter, by the value of --count-by." };
static const struct metric detached = { "detached", METRIC_GAUGE,
					"1 once --max-overhead has taken the probes off." };
static const struct metric unreturned = {
	"unreturned", METRIC_GAUGE, "Calls that are still running, or whose return was lost."
};
static const struct metric skipped = { "skipped_sites", METRIC_GAUGE,
				       "Sites that are not probed." };
static const struct metric unread = {
	"unread_units", METRIC_GAUGE,
	"Compilation units whose DWARF could not be searched for sites."
};
static const struct metric unplaced = { "unplaced_values_total", METRIC_COUNTER,
					"Values of --hist that were unknown or negative." };
/* The kernel's side counts bits, so each bound is one below a power of two. */
static const struct metric durations = {
	"duration_seconds", METRIC_HISTOGRAM, "The durations of calls.", true, 8, 36, 1
};
static const struct metric values = {
	"value", METRIC_HISTOGRAM, "The values of --hist.", false, 0, 40, 1
};

static const struct metric *histogram;

static bool reads_id(const struct node *node)
{
	return node &&
	       (node->op == OP_PID || node->op == OP_TID || reads_id(node->a) || reads_id(node->b));
}

int probesample_prepare_metrics(struct metrics *metrics, const struct plan *plan, const char *path)
{
	const char *name = basename(path), *suffix = strstr(name, ".prom");

	if (reads_id(plan->values.items[AGGREGATED_KEY].first.node))
		return error_usage("--prom-file takes no pids or tids as labels: count by comm");
	histogram = plan->values.items[AGGREGATED_VALUE].first.is_duration ? &durations : &values;
	metrics->own_label = "probe";
	metrics->own_value = xstrndup(name, suffix ? (size_t)(suffix - name) : SIZE_MAX);
	return 0;
}

static void add_row(struct metrics *metrics, const struct report *row, struct labels labels)
{
	const struct report *buckets = report_find(row, "buckets");

	metrics_add(metrics, &matches, labels, report_number_at(row, "count"));
	if (!buckets)
		return;
	metrics_add(metrics, &unplaced, labels, report_number_at(row, "unknown_values"));
	metrics_observe(metrics, histogram, labels, 0, 0, report_number_at(row, "sum"));
	report_for_each(bucket, buckets) {
		uint64_t most = report_number_at(bucket, "max"),
			 count = report_number_at(bucket, "count");

		if (bucket->first->kind == REPORT_SIGNED && (int64_t)most < 0)
			metrics_add(metrics, &unplaced, labels, count);
		else
			metrics_observe(metrics, histogram, labels, most, count, 0);
	}
}

void probesample_add_metrics(struct metrics *metrics, const struct report *report)
{
	const struct report *counts = report_find(report, "counts");
	const struct labels none = { 0 };

	metrics_add(metrics, &hits, none, report_number_at(report, "hits"));
	metrics_add(metrics, &unknown, none, report_number_at(report, "unknown"));
	metrics_add(metrics, &detached, none, report_number_at(report, "detached"));
	metrics_add(metrics, &skipped, none, report_number_at(report, "skipped_sites"));
	metrics_add(metrics, &unread, none, report_number_at(report, "unread_units"));
	if (report_find(report, "unreturned"))
		metrics_add(metrics, &unreturned, none, report_number_at(report, "unreturned"));
	if (!counts) {
		add_row(metrics, report_find(report, "histogram"), none);
		return;
	}
	report_for_each(row, counts) {
		const struct report *key = report_find(row, "key");
		char *text = key->kind == REPORT_UNKNOWN ? NULL : report_format_value(key);

		add_row(metrics, row, (struct labels){ "key", text });
		free(text);
	}
}
