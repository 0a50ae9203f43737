/* Sums the per-site counters in BPF's mmapped `sites` map, and reports each interval's deltas. */
#include "probesample/hit_counts.h"

#include "lib/base/counter.h"
#include "probesample/site_report.h"

/* Text output shows this many of the busiest sites, and as many skipped ones. */
#define MAX_SITES_SHOWN 20

#define COUNTS_PER_SITE (sizeof(struct site_counts) / sizeof(__u64))

static void add_counts(struct site_counts *sum, const volatile struct site_counts *part)
{
	for (size_t i = 0; i < COUNTS_PER_SITE; i++)
		((__u64 *)sum)[i] += ((const volatile __u64 *)part)[i];
}

static void add_site(const struct hit_counts *counts, size_t site, struct site_counts *sum)
{
	for (size_t shard = 0; shard < counts->shards; shard++)
		add_counts(sum, &counts->shared[shard * counts->plan->sites->all.count + site]);
}

static struct site_counts take_delta(struct hit_counts *counts, size_t site)
{
	struct site_counts delta = { 0 };

	if (!counts->reported)
		counts->reported = xcalloc(counts->plan->sites->all.count, sizeof(delta));
	add_site(counts, site, &delta);
	for (size_t i = 0; i < COUNTS_PER_SITE; i++)
		((__u64 *)&delta)[i] =
			counter_delta((__u64 *)&counts->reported[site] + i, ((__u64 *)&delta)[i]);
	return delta;
}

void hit_counts_read(struct hit_counts *counts)
{
	counts->calls = *counts->shared_calls;
	counts->total = (struct site_counts){ 0 };
	for (size_t site = 0; site < counts->plan->sites->all.count; site++)
		add_site(counts, site, &counts->total);
}

uint64_t hit_counts_lost(const struct hit_counts *counts)
{
	return counts->total.uncounted + counts->missed + counts->calls.missed +
	       counts->calls.without_room + counts->late_processes + counts->module_reloads +
	       counts->faulted;
}

uint64_t hit_counts_unreturned(const struct hit_counts *counts)
{
	const struct call_counts *calls = &counts->calls;
	uint64_t ended = counts->total.hits + calls->unwound + calls->missed + calls->without_room;

	return counts->total.entered > ended ? counts->total.entered - ended : 0;
}

static void report_counts(struct report *parent, const char *const *labels,
			  const struct site_counts *counts, uint64_t samples)
{
	report_count(parent, "hits", labels[0], counts->hits);
	report_count(parent, "matched", labels[1], counts->matched);
	report_count(parent, "unknown", labels[2], counts->unknown);
	report_count(parent, "samples", labels[3], samples);
}

struct site_row {
	size_t index;
	struct site_counts counts;
	uint64_t samples;
};

static void report_site(const struct plan *plan, struct report *table, const struct site_row *site)
{
	static const char *const headings[] = { "HITS", "MATCHED", "UNKNOWN", "SAMPLES" };
	struct report *row = report_site_row(plan, table, site->index, false);

	report_counts(row, headings, &site->counts, site->samples);
}

static int busiest_first(const void *left, const void *right)
{
	const struct site_row *a = left, *b = right;

	return COMPARE(b->counts.hits, a->counts.hits) ?: COMPARE(a->index, b->index);
}

/* Returns the sum of the sites' counts. */
static struct site_counts report_sites(struct hit_counts *counts, const uint64_t *samples,
				       struct report *report)
{
	struct site_counts total = { 0 };
	const struct sites *sites = counts->plan->sites;
	struct report *all = report_add(report, REPORT_TABLE, "sites", NULL);
	struct report *shown = report_add(report, REPORT_TABLE, NULL, "");
	size_t listed[2] = { 0 }, hidden = 0;
	VECTOR(struct site_row) rows = { 0 };

	for (size_t i = 0; i < sites->all.count; i++) {
		struct site_row *row = vector_push(&rows);

		row->index = i;
		row->samples = samples ? samples[i] : 0;
		row->counts = take_delta(counts, i);
		add_counts(&total, &row->counts);
		report_site(counts->plan, all, row);
	}
	vector_sort(&rows, busiest_first);
	vector_for_each(row, &rows) {
		if (listed[sites->all.items[row->index].skipped != NULL]++ < MAX_SITES_SHOWN)
			report_site(counts->plan, shown, row);
		else
			hidden++;
	}
	report_count(report, "skipped_sites", listed[1] ? "skipped sites" : NULL, listed[1]);
	if (hidden)
		report_note(report, NULL, "%zu more sites are not shown: -j lists them all.",
			    hidden);
	vector_free(&rows);
	return total;
}

void hit_counts_report(struct hit_counts *counts, const uint64_t *samples, struct report *report,
		       struct report *sites)
{
	static const char *const words[] = { "hits", "matched", "unknown", "samples" };
	const struct site_counts *total = &counts->delta;
	const struct plan *plan = counts->plan;
	uint64_t all_samples = 0;

	for (size_t i = 0; samples && i < plan->sites->all.count; i++)
		all_samples += samples[i];
	counts->delta = report_sites(counts, samples, sites);
	report_counts(report, words, total, all_samples);
	report_count(report, "rate_limited", total->rate_limited ? "over --max-rate" : NULL,
		     total->rate_limited);
	counts->unwound = counter_delta(&counts->reported_calls.unwound, counts->calls.unwound);
	if (plan->at_return) {
		report_count(report, "unwound", counts->unwound ? "unwound" : NULL,
			     counts->unwound);
		report_count(report, "unreturned", "not returned", hit_counts_unreturned(counts));
	}
	report_blind_spots(plan, sites);
}
