#include "probesample/commands.h"
#include "probesample/replay.h"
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

static struct report *describe(const struct reader *reader, const struct sample *sample,
			       uint32_t stack)
{
	static const enum report_kind kinds[VALUE_KINDS] = {
		[VALUE_SIGNED] = REPORT_SIGNED,
		[VALUE_UNSIGNED] = REPORT_UNSIGNED,
		[VALUE_POINTER] = REPORT_ADDRESS,
	};
	struct report *report = report_new("sample"), *arguments;

	report_number(report, REPORT_TIMESTAMP, "time_ns", "", sample->origin.time);
	report_comm(report, "comm", "", sample->comm);
	report_id(report, "pid", "pid", known_id(sample->origin.pid));
	report_id(report, "tid", "tid", known_id(sample->origin.tid));
	report_count(report, "cpu", "cpu", sample->origin.cpu);
	report_count(report, "site", NULL, sample->site);
	arguments = report_add(report, REPORT_FIELDS, "args", "");
	for (size_t i = 0; i < reader->description.argument_count; i++) {
		const struct recorded_argument *argument = &reader->description.arguments[i];

		report_number_if(!(sample->unknown_values >> i & 1), arguments,
				 kinds[argument->kind], argument->name, NULL, sample->values[i]);
	}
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
