#include "probesample/tally.h"

/* People see this many sites, the busiest, and then those that were skipped. */
#define MOST_SITES_SHOWN 20

static void add_site(const struct tally *tally, size_t site, struct site_counts *sum)
{
	for (size_t shard = 0; shard < tally->shards; shard++) {
		struct site_counts part =
			tally->shared[shard * tally->plan->sites->all.count + site];

		sum->hits += part.hits;
		sum->matched += part.matched;
		sum->unknown += part.unknown;
		sum->kept += part.kept;
		sum->dropped += part.dropped;
		sum->uncounted += part.uncounted;
		sum->rate_limited += part.rate_limited;
		sum->entered += part.entered;
	}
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

struct recording_counts tally_counts(const struct tally *tally, const struct recorder *recorder,
				     bool is_final)
{
	return (struct recording_counts){
		.hits = tally->total.hits,
		.matched = tally->total.matched,
		.unknown = tally->total.unknown,
		.samples = recorder->samples,
		.lost = (is_final ? unwritten(tally, recorder) : tally->total.dropped) +
			tally->total.uncounted + tally->missed + recorder->lost_news,
		.is_final = is_final,
		.is_full = recorder->refused.count > 0,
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

static void report_sites(const struct tally *tally, const struct recorder *recorder,
			 struct report *report)
{
	const struct sites *sites = tally->plan->sites;
	struct report *all = report_add(report, REPORT_TABLE, "sites", NULL);
	struct report *shown = report_add(report, REPORT_TABLE, NULL, "");
	size_t counts[2] = { 0 }, hidden = 0;
	VECTOR(struct site_row) rows = { 0 };

	for (size_t i = 0; i < sites->all.count; i++) {
		struct site_row *row = vector_push(&rows);

		row->index = i;
		row->samples = recorder->samples_by_site ? recorder->samples_by_site[i] : 0;
		add_site(tally, i, &row->counts);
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
}

void tally_report(const struct tally *tally, const struct recorder *recorder, struct report *report,
		  struct report *lost)
{
	static const char *const words[] = { "hits", "matched", "unknown", "samples" };
	const struct site_counts *total = &tally->total;
	const struct plan *plan = tally->plan;

	report_counts(report, words, total, recorder->samples);
	report_count(report, "rate_limited", total->rate_limited ? "over the rate" : NULL,
		     total->rate_limited);
	if (plan->at_return)
		report_count(report, "unreturned", "not returned",
			     total->entered > total->hits ? total->entered - total->hits : 0);
	report_sites(tally, recorder, report);
	if (plan->sites->blind_spot)
		report_note(report, "note", "%s", plan->sites->blind_spot);
	report_count(lost, "buffer_full", NULL,
		     unwritten(tally, recorder) - recorder->refused.count);
	report_count(lost, "max_size", NULL, recorder->refused.count);
	report_count(lost, "missed_hit", NULL, tally->missed);
	report_count(lost, plan->aggregates ? "no_room_for_key" : "no_room_for_thread", NULL,
		     total->uncounted);
	report_count(lost, "mapping_record", NULL, recorder->lost_news);
}
