/* Computes percentiles from log-linear histograms, and regroups buckets by power of two. */
#include "lib/output/histogram.h"

void histogram_subtract(struct histogram *out, const struct histogram *now,
			const struct histogram *before)
{
	for (unsigned int i = 0; i <= HISTOGRAM_OVERFLOW; i++)
		out->buckets[i] = now->buckets[i] - before->buckets[i];
	out->sum_ns = now->sum_ns - before->sum_ns;
	out->max_ns = now->max_ns;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	for (unsigned int i = 0; i <= HISTOGRAM_OVERFLOW; i++)
		into->buckets[i] += from->buckets[i];
	into->sum_ns += from->sum_ns;
	if (from->max_ns > into->max_ns)
		into->max_ns = from->max_ns;
}

uint64_t histogram_count(const struct histogram *histogram)
{
	uint64_t count = 0;

	for (unsigned int i = 0; i <= HISTOGRAM_OVERFLOW; i++)
		count += histogram->buckets[i];
	return count;
}

bool histogram_percentile(const struct histogram *histogram, unsigned int per_mille, uint64_t *ns)
{
	uint64_t rank = (histogram_count(histogram) * per_mille + 999) / 1000, seen = 0;

	for (unsigned int i = 0; rank && i < HISTOGRAM_OVERFLOW; i++) {
		uint64_t lowest = i ? histogram_upper_bound(i - 1) + 1 : 0;

		seen += histogram->buckets[i];
		if (seen < rank)
			continue;
		*ns = (lowest + histogram_upper_bound(i) + 1) / 2;
		if (*ns > histogram->max_ns)
			*ns = histogram->max_ns;
		return true;
	}
	return false;
}

void report_histogram_summary(struct report *parent, const struct histogram *histogram)
{
	static const struct {
		const char *key, *label;
		unsigned int per_mille;
	} percentiles[] = {
		{ "p50_ns", "p50", 500 },
		{ "p99_ns", "p99", 990 },
		{ "p999_ns", "p99.9", 999 },
	};
	uint64_t count = histogram_count(histogram);

	report_count(parent, "count", "count", count);
	report_duration(parent, "sum_ns", NULL, histogram->sum_ns);
	report_number_if(count != 0, parent, REPORT_DURATION, "mean_ns", "mean",
			 count ? histogram->sum_ns / count : 0);
	for (size_t i = 0; i < sizeof(percentiles) / sizeof(percentiles[0]); i++) {
		uint64_t ns = 0;
		bool known = histogram_percentile(histogram, percentiles[i].per_mille, &ns);

		report_number_if(known, parent, REPORT_DURATION, percentiles[i].key,
				 percentiles[i].label, ns);
	}
	report_duration(parent, "max_ns", "max", histogram->max_ns);
}

static void add_bucket(struct report *buckets, uint64_t above, uint64_t up_to, uint64_t count)
{
	struct report *bucket;

	if (!count)
		return;
	bucket = report_row(buckets);
	report_duration(bucket, "gt_ns", NULL, above);
	report_duration(bucket, "le_ns", NULL, up_to);
	report_count(bucket, "count", NULL, count);
}

void report_histogram_buckets(struct report *parent, const char *label,
			      const struct histogram *histogram, size_t max_lines)
{
	struct report *buckets = report_add(parent, REPORT_BUCKETS, "buckets", label);
	uint64_t count = 0;

	buckets->number = max_lines;
	for (unsigned int i = 0; i < HISTOGRAM_OVERFLOW; i++) {
		uint64_t bound = histogram_upper_bound(i);

		count += histogram->buckets[i];
		if (bound & (bound - 1))
			continue;
		add_bucket(buckets, bound / 2, bound, count);
		count = 0;
	}
	report_count(parent, "overflow", NULL, histogram->buckets[HISTOGRAM_OVERFLOW]);
}

void report_octave_buckets(struct report *parent, const char *label, const __u64 *counts,
			   size_t max_lines)
{
	struct report *buckets = report_add(parent, REPORT_BUCKETS, "buckets", label);

	buckets->number = max_lines;
	for (unsigned int i = 0; i + 1 < HISTOGRAM_OCTAVES; i++)
		add_bucket(buckets, i ? histogram_octave_bound(i - 1) : 0,
			   histogram_octave_bound(i), counts[i]);
	report_count(parent, "overflow", NULL, counts[HISTOGRAM_OCTAVES - 1]);
}

void report_linear_buckets(struct report *parent, const char *label, const __u64 *counts,
			   size_t size, uint64_t width_ns)
{
	struct report *buckets = report_add(parent, REPORT_BUCKETS, "buckets", label);

	for (size_t i = 0; i + 1 < size; i++)
		add_bucket(buckets, i * width_ns, (i + 1) * width_ns, counts[i]);
	report_count(parent, "overflow", NULL, counts[size - 1]);
}

void metrics_observe_histogram(struct metrics *metrics, const struct metric *metric,
			       struct labels labels, const struct histogram *histogram)
{
	__u64 counts[HISTOGRAM_OCTAVES] = { 0 };

	for (unsigned int i = 0; i <= HISTOGRAM_OVERFLOW; i++)
		counts[i / HISTOGRAM_STEPS] += histogram->buckets[i];
	metrics_observe_octaves(metrics, metric, labels, counts, histogram->sum_ns);
}

void metrics_observe_octaves(struct metrics *metrics, const struct metric *metric,
			     struct labels labels, const __u64 *counts, uint64_t sum_ns)
{
	for (unsigned int i = 0; i + 1 < HISTOGRAM_OCTAVES; i++)
		if (counts[i])
			metrics_observe(metrics, metric, labels, histogram_octave_bound(i),
					counts[i], 0);
	metrics_observe(metrics, metric, labels, UINT64_MAX, counts[HISTOGRAM_OCTAVES - 1], sum_ns);
}
