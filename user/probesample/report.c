/* `probesample report`: counts a recording's samples by stack, and writes the chosen format. */
#include <inttypes.h>
#include <unistd.h>

#include "lib/output/page.h"
#include "probesample/commands.h"
#include "probesample/replay/command.h"
#include "probesample/replay/exports.h"
#include "probesample/replay/summary.h"

#define DEFAULT_TEXT_TOP 20

EMBED_FILE(page_script, "user/probesample/replay/page.js");

static struct profile profile;
static const char *format;
static uint64_t top;

static const struct cli_option options[] = {
	{ "top", 'n', "N", .number = &top, .min = 1,
	  .help = "show only the top N stacks and groups (default: 20 in text)" },
	{ "by", 0, "WHAT", .text = &profile.by,
	  .help = "group by site, process, thread, or a recorded value or expression" },
	{ "weight", 0, "EXPR", .text = &profile.weighted_by,
	  .help = "weight each sample by a recorded value or expression" },
	{ "lines", .flag = &profile.has_lines,
	  .help = "show source lines, and keep calls from different lines apart" },
	{ "format", .text = &format,
	  .choices = "text|json|folded|pprof|perf-script|html|chrome-trace",
	  .help = "the output format (default text); folded is for flame graphs" },
	{ 0 },
};

static const struct cli_command cli = {
	.name = "probesample report",
	.usage = "[OPTIONS]",
	.summary = "Count a recording's samples by stack, and show the tree of callers.",
	.examples = "  probesample report --by process -f 'bytes > 65536'\n"
		    "  probesample report --format html -o flames.html\n"
		    "  probesample report -i malloc.data -j\n",
	.tables = { input_options, options },
};

static bool format_is(const char *name)
{
	return !strcmp(format, name);
}

static void render_own_page(const struct report *report, FILE *out)
{
	render_page(report, page_script, out);
}

static int write_summary(const struct selection *selection, struct output *output)
{
	struct summary_request request = { top
						   ?: format_is("text") ? DEFAULT_TEXT_TOP
									: 0,
					   format_is("html") };
	struct report *report = summarize(&profile, selection, &request);

	output->render = format_is("html")   ? render_own_page
			 : format_is("json") ? render_json
					     : render_text;
	return report ? output_write(output, report) : -1;
}

static int write_profile(const struct selection *selection, struct output *output)
{
	int err;

	if (!format_is("folded") && !format_is("pprof"))
		return write_summary(selection, output);
	err = output_begin(output);
	if (!err && format_is("folded"))
		export_folded(&profile, top, output->file);
	else if (!err)
		export_pprof(&profile, output->file);
	return err;
}

static int print_report(const struct common_options *common, struct selection *selection,
			struct output *output)
{
	bool is_by_sample;
	int err;

	format = format ?: common->json ? "json" : "text";
	if (common->json && !format_is("json"))
		return error_usage("-j does not go with --format %s", format);
	if (format_is("pprof") && isatty(fileno(output->file)))
		return error_usage("--format pprof is binary: give -o FILE");
	is_by_sample = format_is("perf-script") || format_is("chrome-trace");
	if ((top && format_is("pprof")) ||
	    ((top || profile.by || profile.weighted_by) && is_by_sample))
		return error_usage("%s does not go with --format %s",
				   top		? "-n"
				   : profile.by ? "--by"
						: "--weight",
				   format);
	if (is_by_sample) {
		err = output_begin(output);
		if (!err)
			(format_is("perf-script") ? export_perf_script
						  : export_chrome_trace)(selection, output->file);
		return err;
	}
	profile.shows_call_time = selection->reader.contents.description.call_depth &&
				  !profile.weighted_by && !format_is("text") && !format_is("json");
	err = profile_count(&profile, selection) ?: write_profile(selection, output);
	if (!err && profile.unweighted && (format_is("folded") || format_is("pprof")))
		log_note("%" PRIu64 " samples have no weight, since theirs is unknown or negative",
			 profile.unweighted);
	profile_free(&profile);
	return err;
}

int report_main(int argc, char **argv)
{
	return replay_main(&cli, argc, argv, print_report);
}
