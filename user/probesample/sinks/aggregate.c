/* The aggregate sink, for --count-by and --hist: BPF counts in a map, and no sample is kept. */
#include "lib/base/clock.h"
#include "lib/base/counter.h"
#include "lib/run/maps.h"
#include "probesample.h"
#include "probesample.skel.h"
#include "probesample/replay/values.h"
#include "probesample/sinks/aggregate_metrics.h"

struct row {
	uint64_t key[PROBESAMPLE_WORDS];
	struct aggregate totals;
};

struct rows {
	VECTOR(struct row) all;
	size_t key_size;
	/* The sink's state: from a key to its struct aggregate, as of the last report. */
	struct table *reported;
};

static void take_row(void *context, const void *key, const void *value)
{
	struct rows *rows = context;
	__u64 *before =
		table_get(rows->reported, key, rows->key_size, sizeof(struct aggregate), NULL);
	__u64 delta[sizeof(struct aggregate) / sizeof(__u64)], any = 0;
	struct row *row;

	for (size_t i = 0; i < ARRAY_SIZE(delta); i++)
		any |= delta[i] = counter_delta(&before[i], ((const __u64 *)value)[i]);
	if (!any)
		return;
	row = vector_push(&rows->all);
	memcpy(row->key, key, rows->key_size);
	memcpy(&row->totals, delta, sizeof(row->totals));
}

static int commonest_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(b->totals.count, a->totals.count) ?: memcmp(a->key, b->key, sizeof(a->key));
}

static void add_bucket(struct report *buckets, enum report_kind kind, uint64_t min, uint64_t max,
		       uint64_t count)
{
	struct report *bucket;

	if (!count)
		return;
	bucket = report_row(buckets);
	report_number(bucket, kind, "min", NULL, min);
	report_number(bucket, kind, "max", NULL, max);
	report_count(bucket, "count", NULL, count);
}

/* BPF buckets every value as signed, so its negative buckets hold unsigned values from 2^63 up. */
static void add_histogram(struct report *parent, const struct plan *plan,
			  const struct aggregate *totals)
{
	bool is_signed = plan_value_kind(plan, 0, AGGREGATED_VALUE) == VALUE_SIGNED;
	enum report_kind kind = is_signed ? REPORT_SIGNED : REPORT_UNSIGNED;
	struct report *buckets;
	uint64_t huge = 0;

	report_count(parent, "unknown_values", totals->unknown ? "unknown" : NULL, totals->unknown);
	report_number(parent, REPORT_UNSIGNED, "sum", NULL, totals->sum);
	buckets = report_add(parent, REPORT_BUCKETS, "buckets", "");
	if (plan->values.items[AGGREGATED_VALUE].first.is_duration)
		kind = REPORT_DURATION;
	for (unsigned int bits = 64; bits; bits--) {
		uint64_t least = UINT64_C(1) << (bits - 1),
			 most = bits < 64 ? 2 * least - 1 : least;

		if (is_signed)
			add_bucket(buckets, REPORT_SIGNED, -most, -least, totals->buckets[1][bits]);
		else
			huge += totals->buckets[1][bits];
	}
	for (unsigned int bits = 0; bits < 64; bits++)
		add_bucket(buckets, kind, (UINT64_C(1) << bits) / 2, (UINT64_C(1) << bits) - 1,
			   totals->buckets[0][bits]);
	add_bucket(buckets, kind, UINT64_C(1) << 63, UINT64_MAX, huge);
}

static struct shown_value key_of(const struct plan *plan, const struct row *row)
{
	const struct plan_value *value = &plan->values.items[AGGREGATED_KEY];
	struct shown_value shown = {
		.kind = plan_value_kind(plan, 0, AGGREGATED_KEY),
		.is_unknown = row->key[AGGREGATED_VALUE] != 0,
		.word = row->key[AGGREGATED_KEY],
		.words = row->key,
		.size = plan->recorded_size,
		.string_size = plan->string_size,
	};

	if (value->first.type && value->first.type->kind == TYPE_ENUM)
		shown.enumerator = type_enumerator_name(value->first.type, shown.word);
	return shown;
}

static void add_counts(struct report *report, const struct plan *plan, const struct rows *rows)
{
	struct report *list = report_add(
		report, record_options->histogram ? REPORT_LIST : REPORT_TABLE, "counts", "");

	vector_for_each(row, &rows->all) {
		struct shown_value key = key_of(plan, row);
		struct report *entry = report_row(list);

		report_count(entry, "count", "count", row->totals.count);
		report_number(
			entry, REPORT_BOOL, "cut_short", NULL,
			value_report(entry, "key", plan->values.items[AGGREGATED_KEY].name, &key));
		if (record_options->histogram)
			add_histogram(entry, plan, &row->totals);
	}
}

static void add_metrics(struct metrics *metrics, const struct sampler *sampler,
			const struct rows *rows)
{
	aggregate_metrics_add_counts(metrics, sampler);
	vector_for_each(row, &rows->all) {
		struct shown_value key = key_of(&sampler->plan, row);

		aggregate_metrics_add_row(metrics, &sampler->plan,
					  record_options->count_by ? &key : NULL, &row->totals);
	}
}

static int report_rows(struct sampler *sampler, struct report *report)
{
	const struct plan *plan = &sampler->plan;
	struct rows rows = { .key_size = plan->recorded_size, .reported = sampler->sink_state };
	int err = map_for_each(HASH_MAP_OF(sampler->skel, aggregates), take_row, &rows);

	vector_sort(&rows.all, commonest_first);
	if (record_options->count_by) {
		add_counts(report, plan, &rows);
	} else {
		struct report *histogram =
			report_add(report, REPORT_OBJECT, "histogram", record_options->histogram);

		if (!rows.all.count)
			vector_push(&rows.all);
		report_count(histogram, "count", "count", rows.all.items[0].totals.count);
		add_histogram(histogram, plan, &rows.all.items[0].totals);
	}
	if (run_metrics(sampler->run))
		add_metrics(run_metrics(sampler->run), sampler, &rows);
	vector_free(&rows.all);
	return err;
}

static bool accepts(void)
{
	return record_options->count_by || record_options->histogram;
}

static int check_options(struct run *run, struct plan_request *request)
{
	const struct record_options *options = record_options;

	if (options->arguments || options->with_stacks || options->every > 1 || options->max_rate ||
	    options->user_filter || options->is_live || options->max_size)
		return error_usage(
			"--count-by and --hist take no samples, so they do not go with -a, "
			"-g, --every, --max-rate, --max-size, --live or --bpf");
	run->report_path = options->path;
	run->default_interval_ns = options->interval_ns;
	request->values[AGGREGATED_VALUE] =
		(struct value_request){ "--hist", options->histogram ?: "0" };
	request->values[AGGREGATED_KEY] =
		(struct value_request){ "--count-by", options->count_by ?: "0" };
	return 0;
}

static int prepare(struct sampler *sampler)
{
	const struct plan_value *value = &sampler->plan.values.items[AGGREGATED_VALUE];
	const char *prom_path = sampler->run->options->prom_path;

	if (value->first.is_string)
		return error_usage("--hist: %s is a string: count it with --count-by", value->name);
	return prom_path ? aggregate_metrics_prepare(&sampler->run->exporter.metrics,
						     &sampler->plan, prom_path)
			 : 0;
}

static void configure(struct sampler *sampler)
{
	struct probesample_bpf *skel = sampler->skel;

	if (record_options->count_by)
		bpf_map__set_max_entries(skel->maps.aggregates, SAMPLE_MAX_KEYS);
	/* With --check and no function, there is no plan. */
	if (sampler->plan.recorded_size)
		bpf_map__set_key_size(skel->maps.aggregates, sampler->plan.recorded_size);
	bpf_program__set_autoload(skel->progs.access_aggregates, true);
}

static int open_table(struct sampler *sampler)
{
	sampler->sink_state = xcalloc(1, sizeof(struct table));
	return 0;
}

static int drain(struct sampler *sampler)
{
	(void)sampler;
	clock_sleep(SINK_DRAIN_PAUSE_NS);
	return 0;
}

static void close_table(struct sampler *sampler)
{
	table_clear(sampler->sink_state, NULL);
}

const struct sink aggregate_sink = {
	.id = SINK_AGGREGATE,
	.accepts = accepts,
	.no_room_cause = "no_room_for_key",
	.check_options = check_options,
	.prepare = prepare,
	.configure = configure,
	.open = open_table,
	.drain = drain,
	.report = report_rows,
	.close = close_table,
};
