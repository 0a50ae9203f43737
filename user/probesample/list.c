#include "probesample/commands.h"
#include "probesample/plan.h"
#include "run/host.h"
#include "run/load.h"
#include "run/watch.h"

static struct plan_request request;

static const struct cli_option options[] = {
	{ "args", 'a', "ARG,...", .text = &request.arguments,
	  .help = "ask about these (default: all parameters and locals)" },
	{ "pid", 'p', "PID,...", .ids = &run_settings.pids,
	  .help = "look for the ELF as these processes see it" },
	{ 0 },
};

static const struct cli_command cli = {
	.name = "probesample list",
	.usage = "[OPTIONS] [-x ELF | -k VMLINUX] FUNCTION",
	.summary = "Show where a function would be probed, and which arguments can be read there.\n"
		   "FUNCTION is NAME, a glob, NAME+OFFSET, NAME@FILE or FILE:LINE.",
	.examples = "  probesample list -k vmlinux skb_headlen\n"
		    "  probesample list -x libc.so.6 'tcache_*'\n",
	.tables = { site_options, options, json_options, report_file_options },
	.max_operands = 1,
};

static struct report *describe(const struct plan *plan)
{
	struct report *report = report_begin("probesample", host_name(), false), *table;
	const struct sites *sites = plan->sites;

	report_duration(report, "duration_ns", NULL, 0);
	report_count(report, "lost", NULL, 0);
	report_text(report, "object", sites->path ? "file" : NULL, sites->path);
	report_count(report, NULL, "sites", sites->all.count);
	table = report_add(report, REPORT_TABLE, "sites", "");
	for (size_t i = 0; i < sites->all.count; i++)
		plan_report_site(plan, table, i, true);
	plan_report_blind_spots(plan, report);
	report_notes(report, 0);
	return report;
}

int list_main(int argc, char **argv)
{
	static struct sites sites;
	static struct plan plan;
	struct cli_arguments arguments;
	struct output output;
	int err = cli_parse(&cli, argc, argv, &arguments);

	if (err == CLI_ANSWERED)
		return STATUS_DONE;
	if (!err && !arguments.operand_count)
		err = error_usage("name the function to list");
	load_init();
	if (!err)
		err = watch_validate_ids() ?: sites_find(&sites, arguments.operands[0], false)
			      ?: plan_make(&plan, &sites, &request)
			      ?: output_open(&output, run_settings.report_path, settings_renderer())
			      ?: output_write(&output, describe(&plan)) ?: output_finish(&output);
	return err ? error_print() : STATUS_DONE;
}
