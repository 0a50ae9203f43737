#include "probesample/replay.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "probesample/commands.h"
#include "recording/kernel_names.h"
#include "run/settings.h"

static const char *input = DEFAULT_RECORDING, *filter, *kallsyms, *vmlinux;

const struct cli_option input_options[] = {
	{ "input", 'i', "FILE", .text = &input,
	  .help = "the recording (default " DEFAULT_RECORDING "; - is standard input)" },
	{ "filter", 'f', "EXPR", .text = &filter,
	  .help = "take only samples whose recorded values meet this" },
	{ "kallsyms", 0, "FILE", .text = &kallsyms,
	  .help = "name unknown kernel frames from this copy of /proc/kallsyms" },
	{ "vmlinux", 0, "FILE", .text = &vmlinux,
	  .help = "the same from a vmlinux, with inlined frames and source lines" },
	{ 0 },
};

static int refuse_overwriting_input(const char *output)
{
	struct stat in, out;

	if (output && !stat(input, &in) && !stat(output, &out) && in.st_dev == out.st_dev &&
	    in.st_ino == out.st_ino)
		return error_usage("-o: %s is the recording itself", output);
	return 0;
}

static int open_input(struct selection *selection)
{
	struct reader *reader = &selection->reader;
	int err = strcmp(input, "-") != 0 ? reader_open(reader, input)
					  : reader_open_file(reader, stdin, "standard input");

	if (!err && kallsyms && name_frames_from_kallsyms(&reader->contents, kallsyms))
		err = error_usage("--kallsyms: %s", error_message());
	if (!err && vmlinux && name_frames_from_vmlinux(&reader->contents, vmlinux))
		err = error_usage("--vmlinux: %s", error_message());
	return err ? err : selection_set_filter(selection, filter);
}

static void note_what_is_missing(const struct selection *selection)
{
	const struct reader *reader = &selection->reader;
	const struct contents *contents = &reader->contents;

	if (reader->damage)
		log_note("%s was cut short (%s): what came before is shown", reader->path,
			 reader->damage);
	if (contents->counts.is_full)
		log_note("%s was cut short by --max-size", reader->path);
	if (contents->counts.lost)
		log_note("%" PRIu64 " samples or hits were lost while recording%s",
			 contents->counts.lost, contents->losses.count ? ": report says when" : "");
	if (selection->unknown)
		log_note("-f was unknown for %" PRIu64 " samples, which are left out",
			 selection->unknown);
}

int replay_main(const struct cli_command *cli, int argc, char **argv, replay_job *job)
{
	struct selection selection = { 0 };
	struct cli_arguments arguments;
	struct output output;
	int err = cli_parse(cli, argc, argv, &arguments);

	if (err == CLI_ANSWERED)
		return STATUS_DONE;
	if (!err)
		err = refuse_overwriting_input(run_settings.report_path)
			      ?: open_input(&selection)
			      ?: output_open(&output, run_settings.report_path, settings_renderer())
			      ?: job(&selection, &output) ?: output_finish(&output);
	if (!err)
		note_what_is_missing(&selection);
	selection_close(&selection);
	return err ? error_print() : STATUS_DONE;
}
