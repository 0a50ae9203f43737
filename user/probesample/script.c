#include "probesample/commands.h"
#include "probesample/replay.h"
#include "probesample/values.h"
#include "run/settings.h"

static const struct cli_command cli = {
	.name = "probesample script",
	.usage = "[OPTIONS]",
	.summary = "Print a recording's samples, one after another.",
	.examples = "  probesample script\n"
		    "  probesample script -i malloc.data -j | jq .args.arg0\n",
	.tables = { input_options, json_options, report_file_options },
};

/* perf gives 0 or -1 for a task outside the recorder's PID namespace, and 0 for the idle task. */
static uint32_t known_id(uint32_t id)
{
	return id == UINT32_MAX ? 0 : id;
}

static void report_arguments(struct report *report, const struct reader *reader,
			     const struct sample *sample)
{
	struct report *arguments = report_add(report, REPORT_FIELDS, "args", ""), *cut = NULL;

	for (uint32_t i = 0; i < reader->description.argument_count; i++) {
		const char *name = reader->description.arguments[i].name;
		struct enumerator_key key = { sample->site, i, sample->values[i] };
		const char **enumerator = table_find(&reader->enumerators, &key, sizeof(key));
		struct shown_value value = {
			.kind = reader->sites.items[sample->site].kinds[i],
			.is_unknown = sample->unknown_values >> i & 1,
			.word = sample->values[i],
			.enumerator = enumerator ? *enumerator : NULL,
			.words = sample->values,
			.size = sample->word_count * sizeof(uint64_t),
			.string_size = reader->description.string_size,
		};

		if (value_report(arguments, name, NULL, &value)) {
			cut = cut ?: report_add(report, REPORT_LIST, "args_cut_short", NULL);
			report_text(cut, NULL, NULL, name);
		}
	}
}

static struct report *describe(const struct reader *reader, const struct sample *sample,
			       uint32_t stack)
{
	struct report *report = report_new("sample");

	report_number(report, REPORT_TIMESTAMP, "time_ns", "", sample->origin.time);
	report_comm(report, "comm", "", sample->comm);
	report_id(report, "pid", "pid", known_id(sample->origin.pid));
	report_id(report, "tid", "tid", known_id(sample->origin.tid));
	report_count(report, "cpu", "cpu", sample->origin.cpu);
	report_count(report, "site", NULL, sample->site);
	report_text(report, "source", NULL, reader->sites.items[sample->site].source);
	report_arguments(report, reader, sample);
	replay_report_stack(report, reader, stack);
	return report;
}

static int print_samples(struct reader *reader, struct output *output)
{
	struct sample sample;
	uint32_t stack;
	int err = 0;

	while (!err && reader_next(reader, &sample, &stack))
		err = output_write(output, describe(reader, &sample, stack));
	return err;
}

int script_main(int argc, char **argv)
{
	return replay_main(&cli, argc, argv, print_samples);
}
