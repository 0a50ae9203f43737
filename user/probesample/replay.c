#include "probesample/replay.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "probesample/commands.h"
#include "run/settings.h"

static const char *input = DEFAULT_RECORDING;

const struct cli_option input_options[] = {
	{ "input", 'i', "FILE", .text = &input,
	  .help = "the recording (default " DEFAULT_RECORDING ")" },
	{ 0 },
};

void replay_report_stack(struct report *parent, const struct reader *reader, uint32_t id)
{
	const struct recorded_stack *stack = &reader->stacks.items[id];
	struct report *names = report_add(parent, REPORT_STACK, "stack", "");

	for (size_t i = 0; i < stack->count; i++)
		report_text(names, NULL, NULL, replay_function_name(reader, stack->functions[i]));
	report_number(parent, REPORT_BOOL, "stack_cut_short", NULL, stack->is_cut_short);
	if (stack->is_cut_short)
		report_text(report_add(parent, REPORT_STACK, NULL, ""), NULL, NULL, "[cut short]");
}

static int refuse_overwriting_input(const char *output)
{
	struct stat in, out;

	if (output && !stat(input, &in) && !stat(output, &out) && in.st_dev == out.st_dev &&
	    in.st_ino == out.st_ino)
		return error_usage("-o: %s is the recording itself", output);
	return 0;
}

int replay_main(const struct cli_command *cli, int argc, char **argv, replay_job *job)
{
	struct cli_arguments arguments;
	struct reader reader = { 0 };
	struct output output;
	int err = cli_parse(cli, argc, argv, &arguments);

	if (err == CLI_ANSWERED)
		return STATUS_DONE;
	if (!err)
		err = refuse_overwriting_input(run_settings.report_path)
			      ?: reader_open(&reader, input)
			      ?: output_open(&output, run_settings.report_path, settings_renderer())
			      ?: job(&reader, &output) ?: output_finish(&output);
	if (!err && reader.damage)
		log_note("%s was cut short (%s): what came before is shown", input, reader.damage);
	if (!err && reader.counts.lost)
		log_note("%" PRIu64 " samples or hits were lost while recording",
			 reader.counts.lost);
	reader_close(&reader);
	return err ? error_print() : STATUS_DONE;
}
