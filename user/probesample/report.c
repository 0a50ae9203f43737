#include "base/table.h"
#include "probesample/commands.h"
#include "probesample/replay.h"
#include "run/settings.h"

static uint64_t limit;

static const struct cli_option options[] = {
	{ "top", 'n', "N", .number = &limit, .min = 1, .help = "show only the N commonest stacks" },
	{ 0 },
};

static const struct cli_command cli = {
	.name = "probesample report",
	.usage = "[OPTIONS]",
	.summary = "Count a recording's samples by stack, commonest first.",
	.examples = "  probesample report -n 10\n"
		    "  probesample report -i malloc.data -j\n",
	.tables = { input_options, options, json_options, report_file_options },
};

struct stack_count {
	uint32_t id;
	uint64_t count;
};

struct totals {
	VECTOR(struct stack_count) stacks;
	uint64_t samples, first_time, last_time;
};

static void count_samples(struct reader *reader, struct totals *totals)
{
	struct sample sample;
	uint32_t stack;

	while (reader_next(reader, &sample, &stack)) {
		while (totals->stacks.count <= stack)
			vector_push(&totals->stacks);
		totals->stacks.items[stack].id = stack;
		totals->stacks.items[stack].count++;
		if (!totals->samples++ || sample.origin.time < totals->first_time)
			totals->first_time = sample.origin.time;
		if (sample.origin.time > totals->last_time)
			totals->last_time = sample.origin.time;
	}
}

/* Stacks that read the same are one: they may differ in their files, or have come twice. */
static void merge_equal_stacks(const struct reader *reader, struct totals *totals)
{
	struct table names = { 0 }, firsts = { 0 };
	const char *key[RECORDING_MAX_FRAMES + 1];

	vector_for_each(entry, &totals->stacks) {
		const struct recorded_stack *stack = &reader->stacks.items[entry->id];
		struct stack_count **first;

		if (!entry->count)
			continue;
		for (size_t i = 0; i < stack->count; i++)
			key[i] = table_intern(&names,
					      replay_function_name(reader, stack->functions[i]));
		key[stack->count] = NULL;
		first = table_get(&firsts, key,
				  (stack->count + stack->is_cut_short) * sizeof(key[0]),
				  sizeof(void *), NULL);
		if (!*first) {
			*first = entry;
		} else {
			(*first)->count += entry->count;
			entry->count = 0;
		}
	}
	table_clear(&firsts, NULL);
	table_clear(&names, NULL);
}

static int commonest_first(const void *left, const void *right)
{
	const struct stack_count *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: COMPARE(a->id, b->id);
}

static struct report *describe(const struct reader *reader, const struct totals *totals)
{
	const struct recording_description *description = &reader->description;
	struct report *report = report_begin("probesample", description->host, false), *stacks;
	/* The last checkpoint's counts would not go with the samples after it. */
	bool has_counts = reader->counts.is_final;

	report_text(report, "function", "function", description->function);
	report_text(report, "filter", description->filter ? "filter" : NULL, description->filter);
	report_count(report, "every", description->every > 1 ? "every" : NULL, description->every);
	report_number_if(has_counts, report, REPORT_COUNT, "hits", "hits", reader->counts.hits);
	report_number_if(has_counts, report, REPORT_COUNT, "matched", "matched",
			 reader->counts.matched);
	report_count(report, "samples", "samples", totals->samples);
	report_count(report, "lost", "lost", reader->counts.lost);
	report_duration(report, "duration_ns", NULL, totals->last_time - totals->first_time);
	report_number(report, REPORT_BOOL, "cut_short", reader->damage ? "cut short" : NULL,
		      reader->damage != NULL);
	stacks = report_add(report, REPORT_LIST, "stacks", "");
	for (size_t i = 0; i < totals->stacks.count && (!limit || i < limit); i++) {
		const struct stack_count *entry = &totals->stacks.items[i];
		struct report *row;
		char share[16];

		if (!entry->count)
			break;
		row = report_row(stacks);
		snprintf(share, sizeof(share), "%.1f%%",
			 100.0 * (double)entry->count / (double)totals->samples);
		report_text(row, NULL, "", share);
		report_count(row, "count", "samples", entry->count);
		replay_report_stack(row, reader, entry->id);
	}
	return report;
}

static int print_report(struct reader *reader, struct output *output)
{
	struct totals totals = { 0 };
	int err;

	count_samples(reader, &totals);
	merge_equal_stacks(reader, &totals);
	vector_sort(&totals.stacks, commonest_first);
	err = output_write(output, describe(reader, &totals));
	vector_free(&totals.stacks);
	return err;
}

int report_main(int argc, char **argv)
{
	return replay_main(&cli, argc, argv, print_report);
}
