/* Reports a tally's rows, largest first, with their sums and histograms. */
#include "probesample/sinks/aggregate_metrics.h"

struct listed_row {
	const struct tally_row *row;
	/* Its sum, or without --sum its count. */
	__int128 size;
};

static enum report_kind kind_of_value(const struct plan *plan, size_t index)
{
	struct value_format format = plan_common_format(plan, index);

	return format.display == DISPLAY_DURATION ? REPORT_DURATION
	       : format.kind == VALUE_SIGNED	  ? REPORT_SIGNED
						  : REPORT_UNSIGNED;
}

static uint64_t sum_of(const struct aggregate *totals)
{
	return totals->summands[0] + totals->summands[1];
}

static int largest_first(const void *left, const void *right)
{
	const struct listed_row *a = left, *b = right;
	size_t a_size, b_size;
	const void *a_key = table_key(a->row, &a_size), *b_key = table_key(b->row, &b_size);

	return COMPARE(b->size, a->size) ?: memcmp(a_key, b_key, a_size < b_size ? a_size : b_size);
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
			  const struct aggregate *totals, bool has_own_sum)
{
	enum report_kind kind = kind_of_value(plan, AGGREGATED_VALUE);
	struct report *buckets;
	uint64_t huge = 0;

	report_count(parent, "unknown_values", totals->unknown ? "unknown" : NULL, totals->unknown);
	if (has_own_sum)
		report_number(parent, REPORT_UNSIGNED, "sum", NULL, totals->sum);
	buckets = report_add(parent, REPORT_BUCKETS, "buckets", "");
	for (unsigned int bits = 64; bits; bits--) {
		uint64_t least = UINT64_C(1) << (bits - 1),
			 most = bits < 64 ? 2 * least - 1 : least;

		if (kind != REPORT_UNSIGNED)
			add_bucket(buckets, REPORT_SIGNED, -most, -least, totals->buckets[1][bits]);
		else
			huge += totals->buckets[1][bits];
	}
	for (unsigned int bits = 0; bits < 64; bits++)
		add_bucket(buckets, kind, (UINT64_C(1) << bits) / 2, (UINT64_C(1) << bits) - 1,
			   totals->buckets[0][bits]);
	add_bucket(buckets, kind, UINT64_C(1) << 63, UINT64_MAX, huge);
}

/* A sum of nothing but unknown values is not 0. */
static void add_sum(struct report *parent, const struct plan *plan, const struct aggregate *totals,
		    bool shows_unknown)
{
	report_number_if(!totals->count || totals->unknown_summands < totals->count, parent,
			 kind_of_value(plan, AGGREGATED_SUMMAND), "sum", "sum", sum_of(totals));
	report_count(parent, "unknown_summands", shows_unknown ? "not summed" : NULL,
		     totals->unknown_summands);
}

static void add_keys(struct report *entry, const struct plan *plan, const struct tally_row *row)
{
	const struct plan_value *value = &plan->values.items[tally_first_key()];

	report_copy(entry, row->keys);
	report_for_each(key, row->keys) {
		struct report *copy = report_copy(entry, key);

		copy->key = row->keys->first == row->keys->last ? "key" : NULL;
		copy->label = key->kind == REPORT_STACK ? "" : value->name;
		value++;
	}
	report_number(entry, REPORT_BOOL, "cut_short", NULL, row->is_cut_short);
}

static void add_counts(struct report *report, const struct plan *plan,
		       const struct listed_row *rows, size_t count, const struct aggregate *all)
{
	const struct record_options *options = record_options;
	struct report *names = report_add(report, REPORT_ARRAY, "key_names", NULL);
	struct report *list = report_add(report, options->histogram ? REPORT_LIST : REPORT_TABLE,
					 "counts", options->count_by ? "" : NULL);
	size_t shown = options->top && options->top < count ? options->top : count;

	for (size_t i = tally_first_key(); i < plan->values.count; i++)
		report_text(names, NULL, NULL, plan->values.items[i].name);
	for (size_t i = 0; i < shown; i++) {
		const struct tally_row *row = rows[i].row;
		struct report *entry = report_row(list);

		report_count(entry, "count", "count", row->totals.count);
		if (options->sum)
			add_sum(entry, plan, &row->totals, all->unknown_summands);
		add_keys(entry, plan, row);
		if (options->histogram)
			add_histogram(entry, plan, &row->totals, !options->sum);
	}
	report_count(report, "counts_left_out", NULL, count - shown);
	if (shown < count)
		report_note(report, NULL,
			    "%zu smaller rows are not shown: raise --top to see them.",
			    count - shown);
}

void tally_report(struct tally *tally, const struct sampler *sampler, struct report *report)
{
	const struct record_options *options = record_options;
	struct metrics *metrics = run_metrics(sampler->run);
	VECTOR(struct listed_row) rows = { 0 };
	const struct plan *plan = tally->plan;
	struct aggregate all = { 0 };
	struct report *histogram;

	table_for_each(struct tally_row, row, &tally->rows) {
		__int128 size = options->sum ? sum_of(&row->totals) : row->totals.count;

		if (options->sum && kind_of_value(plan, AGGREGATED_SUMMAND) != REPORT_UNSIGNED)
			size = (int64_t)size;
		*vector_push(&rows) = (struct listed_row){ row, size };
		aggregate_add(&all, &row->totals);
	}
	vector_sort(&rows, largest_first);
	if (options->sum)
		add_sum(report, plan, &all, all.unknown_summands);
	if (options->count_by || !options->histogram) {
		add_counts(report, plan, rows.items, rows.count, &all);
	} else {
		histogram = report_add(report, REPORT_OBJECT, "histogram",
				       plan->values.items[AGGREGATED_VALUE].name);
		report_count(histogram, "count", "count", all.count);
		add_histogram(histogram, plan, &all, true);
	}
	if (metrics) {
		aggregate_metrics_add_counts(metrics, sampler);
		vector_for_each(listed, &rows)
			aggregate_metrics_add_row(metrics, plan, listed->row);
		if (!rows.count && !options->count_by)
			aggregate_metrics_add_row(metrics, plan, &(struct tally_row){ 0 });
	}
	vector_free(&rows);
	tally_clear(tally);
}
