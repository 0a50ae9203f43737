/* Tests histogram bucket bounds, percentiles and overflow. */
#include "lib/output/histogram.h"

#include "lib/base/vector.h"
#include "unit.h"

static void expect_within_bounds(uint64_t ns)
{
	unsigned int index = (unsigned int)histogram_index(ns);

	cr_assert(index < HISTOGRAM_OVERFLOW && ns <= histogram_upper_bound(index) &&
			  (!index || ns > histogram_upper_bound(index - 1)),
		  "%llu", (unsigned long long)ns);
}

Test(histogram, upper_bounds_are_inclusive)
{
	for (unsigned int i = 0; i < HISTOGRAM_OVERFLOW; i++) {
		cr_assert_eq(histogram_index(histogram_upper_bound(i)), i);
		cr_assert_eq(histogram_index(histogram_upper_bound(i) + 1), i + 1);
	}
	for (int round = 0; round < 20000; round++)
		expect_within_bounds(random_magnitude(HISTOGRAM_RANGE_BITS));
	cr_assert_eq(histogram_index(UINT64_MAX), HISTOGRAM_OVERFLOW);
}

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

Test(histogram, percentiles_are_within_four_percent)
{
	static const unsigned int ranks[] = { 500, 990, 999 };

	for (int round = 0; round < 200; round++) {
		size_t count = 1 + random_below(2000);
		struct histogram histogram = { 0 };
		uint64_t values[2000], ns;

		for (size_t i = 0; i < count; i++) {
			values[i] = 1 + random_magnitude(1 + (unsigned int)round % 35);
			histogram_add(&histogram, values[i]);
		}
		qsort(values, count, sizeof(values[0]), ascending);
		for (size_t i = 0; i < ARRAY_SIZE(ranks); i++) {
			uint64_t truth = values[(count * ranks[i] + 999) / 1000 - 1];

			cr_assert(histogram_percentile(&histogram, ranks[i], &ns));
			cr_assert((ns > truth ? ns - truth : truth - ns) * 25 <= truth);
		}
	}
}

Test(histogram, overflow_is_shown_and_has_no_percentile)
{
	struct report *report = report_new("report");
	struct histogram before = { 0 }, now, growth;

	histogram_add(&before, 5);
	now = before;
	histogram_add(&now, 1024);
	histogram_add(&now, 513);
	histogram_add(&now, UINT64_C(1) << 40);
	histogram_subtract(&growth, &now, &before);
	report_histogram_summary(report, &growth);
	report_histogram_buckets(report, "", &growth, 0);
	expect_contains(rendered(report, render_json),
			"\"p99_ns\":null,\"p999_ns\":null,\"max_ns\":1099511627776,\"buckets\":["
			"{\"gt_ns\":512,\"le_ns\":1024,\"count\":2}],\"overflow\":1}");
}
