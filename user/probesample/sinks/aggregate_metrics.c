/* Defines the aggregate sink's metrics, and converts BPF's log2 buckets to Prometheus ones. */
#include "probesample/sinks/aggregate_metrics.h"

#include <inttypes.h>

#include "lib/output/output.h"

static const struct metric hits = { "hits_total", METRIC_COUNTER, "Calls of the probed function." };
static const struct metric unknown = { "unknown_total", METRIC_COUNTER,
				       "Hits for which the filter could not be evaluated." };
static const struct metric matches = { "matches_total", METRIC_COUNTER,
				       "Hits that passed the filter, by the value of --count-by." };
static const struct metric detached = {
	"detached", METRIC_GAUGE, "1 if the probes were detached early, as by --max-overhead."
};
static const struct metric unreturned = {
	"unreturned", METRIC_GAUGE, "Calls that are still running, or not known to have ended."
};
static const struct metric unwound = { "unwound_total", METRIC_COUNTER,
				       "Calls that an exception, a panic or longjmp has left." };
static const struct metric skipped = { "skipped_sites", METRIC_GAUGE,
				       "Sites that are not probed." };
static const struct metric caveats = { "sites_with_count_caveat", METRIC_GAUGE,
				       "Sites whose hits may not be one for each call." };
static const struct metric unread = {
	"unread_units", METRIC_GAUGE,
	"Compilation units whose DWARF could not be searched for sites."
};
static const struct metric unplaced = { "unplaced_values_total", METRIC_COUNTER,
					"Values of --hist that were unknown or negative." };
static const struct metric sums[] = {
	{ "summed_total", METRIC_COUNTER, "The sum of the values of --sum that are not negative." },
	{ "summed_negative_total", METRIC_COUNTER, "That of the negative ones, without its sign." },
};
static const struct metric unsummed = { "unsummed_values_total", METRIC_COUNTER,
					"Values of --sum that were unknown." };
/* BPF buckets values by bit length, so each upper bound is one below a power of two. */
static const struct metric durations = {
	"duration_seconds", METRIC_HISTOGRAM, "The durations of calls.", true, 8, 36, 1
};
static const struct metric values = {
	"value", METRIC_HISTOGRAM, "The values of --hist.", false, 0, 40, 1
};

static bool reads_id(const struct node *node)
{
	return node &&
	       (node->op == OP_PID || node->op == OP_TID || reads_id(node->a) || reads_id(node->b));
}

int aggregate_metrics_prepare(struct metrics *metrics, const struct plan *plan, const char *path)
{
	const char *name = basename(path), *suffix = strstr(name, ".prom");

	for (size_t i = tally_first_key(); i < plan->values.count; i++)
		if (reads_id(plan->values.items[i].first.node))
			return error_usage(
				"--prom-file takes no pids or tids as labels: count by comm");
	if (plan->with_stacks)
		return error_usage("--prom-file takes no stacks as labels");
	metrics->own_label = "probe";
	metrics->own_value = xstrndup(name, suffix ? (size_t)(suffix - name) : SIZE_MAX);
	return 0;
}

void aggregate_metrics_add_counts(struct metrics *metrics, const struct sampler *sampler)
{
	const struct labels none = { 0 };

	metrics_add(metrics, &hits, none, sampler->counts.delta.hits);
	metrics_add(metrics, &unknown, none, sampler->counts.delta.unknown);
	metrics_add(metrics, &detached, none, sampler->is_detached);
	metrics_add(metrics, &skipped, none, sites_count_skipped(&sampler->sites));
	metrics_add(metrics, &caveats, none, sites_count_caveats(&sampler->sites));
	metrics_add(metrics, &unread, none, sampler->sites.unread_units);
	if (sampler->plan.at_return) {
		metrics_add(metrics, &unwound, none, sampler->counts.unwound);
		metrics_add(metrics, &unreturned, none, hit_counts_unreturned(&sampler->counts));
	}
}

static void add_histogram(struct metrics *metrics, const struct plan *plan, struct labels labels,
			  const struct aggregate *row)
{
	struct value_format format = plan_common_format(plan, AGGREGATED_VALUE);
	const struct metric *histogram = format.display == DISPLAY_DURATION ? &durations : &values;
	uint64_t top_bit_set = 0;

	for (unsigned int bits = 0; bits < 64; bits++) {
		if (row->buckets[0][bits])
			metrics_observe(metrics, histogram, labels, (UINT64_C(1) << bits) - 1,
					row->buckets[0][bits], 0);
		top_bit_set += row->buckets[1][bits + 1];
	}
	/* Negative values have no bucket. Unsigned values from 2^63 up go in the +Inf bucket. */
	if (format.kind == VALUE_SIGNED) {
		metrics_add(metrics, &unplaced, labels, top_bit_set);
		top_bit_set = 0;
	}
	metrics_add(metrics, &unplaced, labels, row->unknown);
	metrics_observe(metrics, histogram, labels, UINT64_MAX, top_bit_set, row->sum);
}

static void add_sums(struct metrics *metrics, const struct plan *plan, struct labels labels,
		     const struct aggregate *row)
{
	bool is_signed = plan_common_format(plan, AGGREGATED_SUMMAND).kind == VALUE_SIGNED;

	metrics_add(metrics, &sums[0], labels,
		    row->summands[0] + (is_signed ? 0 : row->summands[1]));
	metrics_add(metrics, &sums[1], labels, is_signed ? -row->summands[1] : 0);
	metrics_add(metrics, &unsummed, labels, row->unknown_summands);
}

/* A text is quoted if it could be taken for another key, for an escape, or for several keys. */
static char *label_part(const struct report *key, bool is_alone)
{
	char *text = key->kind == REPORT_DURATION ? xasprintf("%" PRIu64 "ns", key->number)
						  : report_format_value(key);
	bool has_doubtful_text = key->text && (strpbrk(key->text, "\"\\") || *key->text == '[');
	char *quoted;

	if (!has_doubtful_text && (is_alone || !strchr(text, ',')))
		return text;
	quoted = xstrdup("\"");
	for (const char *next = key->text ?: text; *next; next++)
		xappendf(&quoted, "", "%s%c", strchr("\"\\", *next) ? "\\" : "", *next);
	xappendf(&quoted, "", "\"");
	free(text);
	return quoted;
}

/* Several keys share the label, with commas between them. NULL for one key that is unknown. */
static char *label_of(const struct report *keys)
{
	bool is_alone = keys->first == keys->last;
	char *label = NULL;

	report_for_each(key, keys) {
		char *text = label_part(key, is_alone);

		if (key->kind != REPORT_UNKNOWN || !is_alone)
			xappendf(&label, "", "%s%s", text, key->next ? "," : "");
		free(text);
	}
	return label;
}

void aggregate_metrics_add_row(struct metrics *metrics, const struct plan *plan,
			       const struct tally_row *row)
{
	char *text = record_options->count_by ? label_of(row->keys) : NULL;
	struct labels labels = { record_options->count_by ? "key" : NULL, text };

	metrics_add(metrics, &matches, labels, row->totals.count);
	if (record_options->sum)
		add_sums(metrics, plan, labels, &row->totals);
	if (record_options->histogram)
		add_histogram(metrics, plan, labels, &row->totals);
	free(text);
}
