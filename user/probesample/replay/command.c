/* Opens the recording and the output, runs the command, and then warns of missing data. */
#include "probesample/replay/command.h"

#include <inttypes.h>
#include <unistd.h>

#include "lib/base/paths.h"
#include "probesample/commands.h"
#include "probesample/recording/kernel_names.h"

static const char *input = DEFAULT_RECORDING, *filter, *kallsyms, *vmlinux;

const struct cli_option input_options[] = {
	{ "input", 'i', "FILE", .text = &input,
	  .help = "the recording (default " DEFAULT_RECORDING "; - is standard input)" },
	{ "filter", 'f', "EXPR", .text = &filter,
	  .help = "use only samples whose recorded values match this filter" },
	{ "kallsyms", 0, "FILE", .text = &kallsyms,
	  .help = "name unknown kernel frames from this copy of /proc/kallsyms" },
	{ "vmlinux", 0, "FILE", .text = &vmlinux,
	  .help = "like --kallsyms, and also add inlined frames and source lines" },
	{ 0 },
};

static int protect_input(const char *output)
{
	if (strcmp(input, "-") != 0)
		path_protect(input, "the recording itself");
	else
		path_protect_fd(STDIN_FILENO, "the recording itself");
	return output ? path_check_output(output) : 0;
}

static int open_input(struct selection *selection)
{
	struct reader *reader = &selection->reader;
	int err = strcmp(input, "-") != 0 ? reader_open(reader, input)
					  : reader_open_file(reader, stdin, "standard input");

	vector_for_each(note, &reader->contents.notes)
		note_add(note->kind, "%s", note->message);
	if (!err && kallsyms && name_frames_from_kallsyms(&reader->contents, kallsyms))
		err = error_usage("--kallsyms: %s", error_message());
	if (!err && vmlinux && name_frames_from_vmlinux(&reader->contents, vmlinux))
		err = error_usage("--vmlinux: %s", error_message());
	return err ? err : selection_set_filter(selection, filter);
}

static void note_what_is_missing(const struct selection *selection, bool has_shown_notes)
{
	const struct reader *reader = &selection->reader;
	const struct contents *contents = &reader->contents;

	if (reader->damage)
		log_note("%s was cut short (%s): only the data before that is shown", reader->path,
			 reader->damage);
	if (contents->counts.is_full)
		log_note("%s was cut short by --max-size", reader->path);
	if (contents->counts.lost)
		log_note("%" PRIu64 " samples or hits were lost while recording%s",
			 contents->counts.lost,
			 contents->losses.count ? " (probesample report shows when)" : "");
	if (contents->counts.unwound)
		log_note("%" PRIu64 " calls were unwound, and have no sample",
			 contents->counts.unwound);
	if (contents->counts.unreturned)
		log_note("%" PRIu64 " calls were not seen to return, and have no sample",
			 contents->counts.unreturned);
	if (contents->counts.lost_mapping_records)
		log_note("%" PRIu64 " records of mappings were lost, so some frames may be unknown",
			 contents->counts.lost_mapping_records);
	if (contents->counts.frames_without_source)
		log_note("%" PRIu64 " frames lack their source lines and inlined functions",
			 contents->counts.frames_without_source);
	if (selection->unknown)
		log_note("%" PRIu64
			 " samples are left out because -f could not be evaluated for them",
			 selection->unknown);
	vector_for_each(note, &contents->notes)
		if (!has_shown_notes)
			log_note("%s", note->message);
}

int replay_main(const struct cli_command *cli, int argc, char **argv, replay_job *job)
{
	struct selection selection = { 0 };
	struct common_options common = { 0 };
	struct cli_arguments arguments;
	struct output output;
	int err = common_options_parse(&common, OPTIONS_JSON | OPTIONS_OUTPUT, cli, argc, argv,
				       &arguments);

	if (err == CLI_HELP_SHOWN)
		return STATUS_DONE;
	if (!err)
		err = protect_input(common.report_path) ?: open_input(&selection);
	if (!err)
		err = output_open(&output, common.report_path, common_options_renderer(&common));
	if (!err)
		err = job(&common, &selection, &output) ?: output_finish(&output);
	if (!err)
		note_what_is_missing(&selection, output.has_notes);
	selection_close(&selection);
	return err ? error_print() : STATUS_DONE;
}
