#include "probesample/tally.h"

#include <bpf/libbpf.h>

static void add_counts(struct site_counts *sum, const struct site_counts *part)
{
	sum->hits += part->hits;
	sum->matched += part->matched;
	sum->unknown += part->unknown;
	sum->kept += part->kept;
	sum->dropped += part->dropped;
	sum->uncounted += part->uncounted;
}

void tally_read(struct tally *tally, const volatile struct site_counts *counts, size_t site_count)
{
	size_t cpus = (size_t)libbpf_num_possible_cpus();

	memset(tally, 0, sizeof(*tally));
	for (size_t site = 0; site < site_count; site++) {
		for (size_t cpu = 0; cpu < cpus; cpu++) {
			struct site_counts part = counts[cpu * site_count + site];

			add_counts(&tally->by_site[site], &part);
		}
		add_counts(&tally->total, &tally->by_site[site]);
	}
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

void tally_report(const struct tally *tally, const struct recorder *recorder, struct report *report,
		  struct report *lost)
{
	static const char *const words[] = { "hits", "matched", "unknown", "samples" };
	static const char *const headings[] = { "HITS", "MATCHED", "UNKNOWN", "SAMPLES" };
	const struct sites *sites = recorder->sites;
	struct report *table;

	report_counts(report, words, &tally->total, recorder->samples);
	table = report_add(report, REPORT_TABLE, "sites", "");
	for (size_t i = 0; i < sites->all.count; i++) {
		const struct site *site = &sites->all.items[i];
		struct report *row =
			sites_report_one(table, sites, site, recorder->settings->arguments);

		report_counts(row, headings, &tally->by_site[i], recorder->samples_by_site[i]);
		report_text(row, "skipped", NULL, site->skipped);
		if (site->skipped)
			report_note(row, NULL, "Skipped: %s.", site->skipped);
	}
	sites_report_limits(report, sites);
	report_count(lost, "buffer_full", NULL, unwritten(tally, recorder));
	report_count(lost, "missed_hit", NULL, tally->missed);
	report_count(lost, "no_room_for_thread", NULL, tally->total.uncounted);
	report_count(lost, "mapping_record", NULL, recorder->lost_news);
}
