/* Assembles the totals, stacks, groups and caller trees into a report, within a memory limit. */
#include "probesample/replay/summary.h"

#include "probesample/replay/callers.h"
#include "probesample/replay/describe.h"

/* A report is built in memory, where a frame takes about this much besides its strings. */
#define BYTES_PER_FRAME 256
#define LARGEST_SUMMARY ((size_t)1 << 30)
#define MOST_LOSSES_SHOWN 10

struct summary {
	struct profile *profile;
	const struct summary_request *request;
	size_t size;
	struct shown_stack shown;
};

static size_t shown_count(const struct summary *summary, size_t count)
{
	return summary->request->top && summary->request->top < count ? summary->request->top
								      : count;
}

static bool expand_within_limit(struct summary *summary, const struct recorded_stack *stack)
{
	size_t copies = summary->profile->has_lines ? 8 : 3;

	contents_expand(summary->profile->contents, stack, &summary->shown);
	summary->size += (size_t)4 * BYTES_PER_FRAME;
	for (size_t i = 0; i < summary->shown.count; i++) {
		const struct recorded_frame *frame = &summary->shown.frames[i];

		summary->size +=
			copies * (BYTES_PER_FRAME / 2 + strlen(recorded_frame_label(frame) ?: ""));
		if (summary->profile->has_lines)
			summary->size +=
				2 * (strlen(frame->file ?: "") + strlen(frame->object ?: ""));
	}
	return summary->size <= LARGEST_SUMMARY;
}

static void add_stacks(struct summary *summary, struct report *parent, const stack_counts *stacks,
		       uint64_t weight, const char *label)
{
	struct report *list = report_add(parent, REPORT_LIST, "stacks", label);
	size_t count = shown_count(summary, stacks->count);

	for (size_t i = 0; i < count && expand_within_limit(summary, stacks->items[i].stack); i++) {
		struct report *row = report_row(list);

		describe_share(row, "", stacks->items[i].weight, weight);
		profile_report_weight(summary->profile, row, "weight", stacks->items[i].weight);
		report_count(row, "count", "samples", stacks->items[i].count);
		describe_stack(row, &summary->shown, summary->profile->has_lines);
		if (summary->request->is_for_page)
			describe_unnamed_frames(row, &summary->shown);
	}
	if (label && count < stacks->count)
		report_note(parent, NULL, "%zu smaller stacks are not shown: raise -n to see them.",
			    stacks->count - count);
}

static void add_callers(struct summary *summary, struct report *parent, const stack_counts *stacks,
			uint64_t weight)
{
	if (summary->size > LARGEST_SUMMARY)
		return;
	describe_callers(parent, summary->profile, stacks, weight);
	report_for_each(row, parent->last)
		summary->size += 4 * (BYTES_PER_FRAME + strlen(row->last->text));
}

static void add_calls(struct summary *summary, struct report *parent,
		      const struct merged_calls *calls)
{
	summary->size += calls->all.count * 8 * BYTES_PER_FRAME;
	if (summary->profile->contents->description.call_depth && summary->size <= LARGEST_SUMMARY)
		merged_calls_report(parent, calls);
}

static void add_groups(struct summary *summary, struct report *report)
{
	struct profile *profile = summary->profile;
	struct report *list = report_add(report, REPORT_LIST, "groups", "");
	size_t count = shown_count(summary, profile->groups.count);

	for (size_t i = 0; i < count && summary->size <= LARGEST_SUMMARY; i++) {
		struct group *group = &profile->groups.items[i];
		struct report *row = report_row(list);

		report_text(row, NULL, "", "==");
		report_take_members(row, group->key);
		report_text(row, "label", NULL, group->label);
		report_count(row, "samples", "samples", group->samples);
		profile_report_weight(profile, row, "weight", group->weight);
		describe_share(row, "", group->weight, profile->weight);
		add_calls(summary, row, &group->calls);
		profile_merge(profile, &group->stacks);
		add_stacks(summary, row, &group->stacks, group->weight, "");
		if (!summary->request->is_for_page)
			add_callers(summary, row, &group->stacks, group->weight);
	}
	if (count < profile->groups.count)
		report_note(report, NULL, "%zu smaller groups are not shown: raise -n to see them.",
			    profile->groups.count - count);
}

static void add_losses(struct report *report, const struct contents *contents)
{
	struct report *table = report_add(report, REPORT_TABLE, "losses",
					  contents->losses.count > MOST_LOSSES_SHOWN ? NULL : "");

	vector_for_each(loss, &contents->losses) {
		struct report *row = report_row(table);

		report_count(row, "count", "LOST", loss->count);
		report_number(row, REPORT_TIMESTAMP, "from_ns", "FROM", loss->from_ns);
		report_number(row, REPORT_TIMESTAMP, "to_ns", "TO", loss->to_ns);
	}
	if (!table->label)
		report_note(report, NULL, "Samples were lost in %zu periods: use -j to list them.",
			    contents->losses.count);
}

/* Text output omits a zero; JSON always has the key. */
static void add_unless_zero(struct report *report, const char *key, const char *label,
			    uint64_t count)
{
	report_count(report, key, count ? label : NULL, count);
}

static struct report *begin(const struct profile *profile, const struct selection *selection)
{
	const struct recording_description *description = &profile->contents->description;
	const struct recording_counts *counts = &profile->contents->counts;
	struct report *report = report_begin("probesample", description->host, false);
	const char *refilter = selection->filter_text;
	bool is_cut_short = selection->reader.damage || counts->is_full;

	report_text(report, "function", "function", description->function);
	report_text(report, "filter", description->filter ? "filter" : NULL, description->filter);
	report_count(report, "every", description->every > 1 ? "every" : NULL, description->every);
	/* Counts that are not final would not cover the samples written after them. */
	report_number_if(counts->is_final, report, REPORT_COUNT, "hits", "hits", counts->hits);
	report_number_if(counts->is_final, report, REPORT_COUNT, "matched", "matched",
			 counts->matched);
	if (refilter) {
		report_text(report, "report_filter", "filtered again by", refilter);
		report_count(report, "filtered_out", "filtered out", selection->rejected);
		report_count(report, "filter_unknown", "unknown", selection->unknown);
	}
	report_count(report, "samples", "samples", profile->samples);
	if (profile->weighted_by) {
		report_text(report, "weighted_by", "weighted by", profile->weighted_by);
		profile_report_weight(profile, report, "weight", profile->weight);
		report_number(report, REPORT_BOOL, "weight_is_time", NULL, profile->weight_is_time);
		add_unless_zero(report, "unweighted", "without a weight", profile->unweighted);
	}
	if (description->call_depth)
		report_duration(report, "overhead_per_call_ns",
				"the probes add to each call at least",
				description->call_overhead_ns);
	report_count(report, "lost", "lost", counts->lost);
	report_number_if(counts->is_at_return && counts->is_final, report, REPORT_COUNT,
			 "unreturned", counts->is_at_return ? "not returned" : NULL,
			 counts->unreturned);
	add_unless_zero(report, "unwound", "unwound", counts->unwound);
	add_unless_zero(report, "skipped_sites", "skipped sites", counts->skipped_sites);
	add_unless_zero(report, "lost_mapping_records", "lost mapping records",
			counts->lost_mapping_records);
	add_unless_zero(report, "frames_without_source", "frames without source",
			counts->frames_without_source);
	report_duration(report, "duration_ns", NULL, profile->last_time - profile->first_time);
	report_number(report, REPORT_BOOL, "cut_short", is_cut_short ? "cut short" : NULL,
		      is_cut_short);
	add_losses(report, profile->contents);
	report_notes(report, 0);
	return report;
}

struct report *summarize(struct profile *profile, const struct selection *selection,
			 const struct summary_request *request)
{
	struct summary *summary = xcalloc(1, sizeof(*summary));
	struct report *report = begin(profile, selection);
	stack_counts all = profile_all_stacks(profile);

	summary->profile = profile;
	summary->request = request;
	if (!profile->by || request->is_for_page)
		add_calls(summary, report, &profile->calls);
	if (!profile->by || !request->is_for_page)
		add_stacks(summary, report, &all, profile->weight, profile->by ? NULL : "");
	if (profile->by)
		add_groups(summary, report);
	else if (!request->is_for_page)
		add_callers(summary, report, &all, profile->weight);
	if (summary->size > LARGEST_SUMMARY) {
		error_failed("this report would take over 1 GB: narrow it with -n or -f, or use "
			     "--format folded or pprof");
		report_free(report);
		report = NULL;
	}
	vector_free(&all);
	free(summary);
	return report;
}
