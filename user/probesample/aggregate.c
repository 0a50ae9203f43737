#include "probesample/aggregate.h"

#include "probesample.h"
#include "replay/values.h"
#include "run/maps.h"
#include "run/run.h"

struct row {
	uint64_t key[PROBESAMPLE_WORDS];
	struct aggregate totals;
};

struct rows {
	VECTOR(struct row) all;
	size_t key_size;
};

/* From a key to its struct aggregate, as of the last report. */
static struct table reported;

static void take_row(void *context, const void *key, const void *value)
{
	struct rows *rows = context;
	__u64 *before = table_get(&reported, key, rows->key_size, sizeof(struct aggregate), NULL);
	__u64 growth[sizeof(struct aggregate) / sizeof(__u64)], any = 0;
	struct row *row;

	for (size_t i = 0; i < ARRAY_SIZE(growth); i++)
		any |= growth[i] = counter_advance(&before[i], ((const __u64 *)value)[i]);
	if (!any)
		return;
	row = vector_push(&rows->all);
	memcpy(row->key, key, rows->key_size);
	memcpy(&row->totals, growth, sizeof(row->totals));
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

/* The kernel's side takes every value for signed. The unsigned ones that look negative are huge. */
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

static void add_key(struct report *parent, const struct plan *plan, const struct row *row)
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
	report_number(parent, REPORT_BOOL, "cut_short", NULL,
		      value_report(parent, "key", value->name, &shown));
}

int aggregate_report(struct report *report, const struct plan *plan,
		     const struct plan_request *request, const struct hash_map *map)
{
	struct rows rows = { .key_size = plan->recorded_size };
	int err = map_for_each(map, take_row, &rows);
	struct report *parent;

	vector_sort(&rows.all, commonest_first);
	if (!request->count_by) {
		parent = report_add(report, REPORT_OBJECT, "histogram", request->histogram);
		if (!rows.all.count)
			vector_push(&rows.all);
		report_count(parent, "count", "count", rows.all.items[0].totals.count);
		add_histogram(parent, plan, &rows.all.items[0].totals);
	} else {
		parent = report_add(report, request->histogram ? REPORT_LIST : REPORT_TABLE,
				    "counts", "");
		vector_for_each(row, &rows.all) {
			struct report *entry = report_row(parent);

			report_count(entry, "count", "count", row->totals.count);
			add_key(entry, plan, row);
			if (request->histogram)
				add_histogram(entry, plan, &row->totals);
		}
	}
	vector_free(&rows.all);
	return err;
}
