#include "probesample/tally.h"

#include "run/run.h"

/* People see this many sites, the busiest, and then those that were skipped. */
#define MOST_SITES_SHOWN 20

#define COUNTS_PER_SITE (sizeof(struct site_counts) / sizeof(__u64))

static void add_counts(struct site_counts *sum, const volatile struct site_counts *part)
{
	for (size_t i = 0; i < COUNTS_PER_SITE; i++)
		((__u64 *)sum)[i] += ((const volatile __u64 *)part)[i];
}

static void add_site(const struct tally *tally, size_t site, struct site_counts *sum)
{
	for (size_t shard = 0; shard < tally->shards; shard++)
		add_counts(sum, &tally->shared[shard * tally->plan->sites->all.count + site]);
}

static struct site_counts take_news(struct tally *tally, size_t site)
{
	struct site_counts counts = { 0 };

	if (!tally->reported)
		tally->reported = xcalloc(tally->plan->sites->all.count, sizeof(counts));
	add_site(tally, site, &counts);
	for (size_t i = 0; i < COUNTS_PER_SITE; i++)
		((__u64 *)&counts)[i] =
			counter_advance((__u64 *)&tally->reported[site] + i, ((__u64 *)&counts)[i]);
	return counts;
}

void tally_read(struct tally *tally)
{
	tally->total = (struct site_counts){ 0 };
	for (size_t site = 0; site < tally->plan->sites->all.count; site++)
		add_site(tally, site, &tally->total);
}

static uint64_t unwritten(const struct tally *tally, const struct recorder *recorder)
{
	return tally->total.kept > recorder->samples ? tally->total.kept - recorder->samples : 0;
}

static uint64_t unreturned(const struct tally *tally)
{
	return tally->total.entered > tally->total.hits ? tally->total.entered - tally->total.hits
							: 0;
}

static uint64_t count_skipped(const struct sites *sites)
{
	uint64_t count = 0;

	vector_for_each(site, &sites->all)
		count += site->skipped != NULL;
	return count;
}

struct recording_counts tally_counts(const struct tally *tally, const struct recorder *recorder,
				     bool is_final)
{
	return (struct recording_counts){
		.hits = tally->total.hits,
		.matched = tally->total.matched,
		.unknown = tally->total.unknown,
		.samples = recorder->samples,
		.lost = (is_final ? unwritten(tally, recorder) : tally->total.dropped) +
			tally->total.uncounted + tally->missed,
		.is_final = is_final,
		.is_full = recorder->refused.count > 0,
		.unreturned = unreturned(tally),
		.lost_mapping_records = recorder->lost_news,
		.frames_without_source = recorder->sources.left_out,
		.skipped_sites = count_skipped(tally->plan->sites),
		.is_at_return = tally->plan->at_return,
	};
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
	struct report *row = plan_report_site(plan, table, site->index, false);

	report_counts(row, headings, &site->counts, site->samples);
}

static int busiest_first(const void *left, const void *right)
{
	const struct site_row *a = left, *b = right;

	return COMPARE(b->counts.hits, a->counts.hits) ?: COMPARE(a->index, b->index);
}

/* Returns the sum of the sites' counts. */
static struct site_counts report_sites(struct tally *tally, const struct recorder *recorder,
				       struct report *report)
{
	struct site_counts total = { 0 };
	const struct sites *sites = tally->plan->sites;
	struct report *all = report_add(report, REPORT_TABLE, "sites", NULL);
	struct report *shown = report_add(report, REPORT_TABLE, NULL, "");
	size_t counts[2] = { 0 }, hidden = 0;
	VECTOR(struct site_row) rows = { 0 };

	for (size_t i = 0; i < sites->all.count; i++) {
		struct site_row *row = vector_push(&rows);

		row->index = i;
		row->samples = recorder->samples_by_site ? recorder->samples_by_site[i] : 0;
		row->counts = take_news(tally, i);
		add_counts(&total, &row->counts);
		report_site(tally->plan, all, row);
	}
	vector_sort(&rows, busiest_first);
	vector_for_each(row, &rows) {
		if (counts[sites->all.items[row->index].skipped != NULL]++ < MOST_SITES_SHOWN)
			report_site(tally->plan, shown, row);
		else
			hidden++;
	}
	report_count(report, "skipped_sites", counts[1] ? "skipped sites" : NULL, counts[1]);
	if (hidden)
		report_note(report, NULL, "And %zu more sites, which -j lists.", hidden);
	vector_free(&rows);
	return total;
}

void tally_report(struct tally *tally, const struct recorder *recorder, struct report *report,
		  struct report *lost)
{
	static const char *const words[] = { "hits", "matched", "unknown", "samples" };
	struct report *sites = report_add(NULL, REPORT_OBJECT, NULL, NULL);
	const struct site_counts news = report_sites(tally, recorder, sites), *total = &news;
	const struct plan *plan = tally->plan;

	report_counts(report, words, total, recorder->samples);
	report_count(report, "rate_limited", total->rate_limited ? "over the rate" : NULL,
		     total->rate_limited);
	if (plan->at_return)
		report_count(report, "unreturned", "not returned", unreturned(tally));
	report_take_members(report, sites);
	report_free(sites);
	plan_report_blind_spots(plan, report);
	report_count(lost, "buffer_full", NULL,
		     unwritten(tally, recorder) - recorder->refused.count);
	report_count(lost, "max_size", NULL, recorder->refused.count);
	report_count(lost, "missed_hit", NULL,
		     counter_advance(&tally->reported_missed, tally->missed));
	report_count(lost, plan->aggregates ? "no_room_for_key" : "no_room_for_thread", NULL,
		     total->uncounted);
	report_count(lost, "mapping_record", NULL, recorder->lost_news);
	report_count(lost, "frame_without_source", NULL, recorder->sources.left_out);
}
