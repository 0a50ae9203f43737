/* `probesample list`: shows a function's sites and the values readable there, without probing. */
#include "lib/host/host.h"
#include "lib/run/load.h"
#include "lib/run/target.h"
#include "probesample/attach/kind.h"
#include "probesample/commands.h"
#include "probesample/site_report.h"

static struct site_request request;
static struct target_options target;
static const char *values;

static const struct cli_option options[] = {
	SITE_OPTIONS(&request),
	{ "args", 'a', "ARG,...", .text = &values,
	  .help = "values to check (default: all parameters and locals)" },
	{ "pid", 'p', "PID,...", .ids = &target.pids,
	  .help = "find the -x file as these processes see it" },
	{ 0 },
};

static const struct cli_command cli = {
	.name = "probesample list",
	.usage = "[OPTIONS] [-x ELF | -k VMLINUX] FUNCTION",
	.summary = "Show where a function would be probed, and which arguments can be read there.\n"
		   "FUNCTION is NAME, a glob, NAME+OFFSET, NAME@FILE, FILE:LINE or 0xADDRESS.",
	.examples = "  probesample list -k vmlinux skb_headlen\n"
		    "  probesample list -x libc.so.6 'tcache_*'\n",
	.tables = { options },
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
		report_site_row(plan, table, i, true);
	report_blind_spots(plan, report);
	report_notes(report, 0);
	return report;
}

static int list_sites(const char *function, const struct common_options *common)
{
	static struct sites sites;
	static struct plan plan;
	struct plan_request wanted = { .values = { { "-a", values, true } } };
	struct output output;
	int err;

	request.function = function;
	request.target = &target;
	err = target_check_ids(&target);
	if (!err)
		err = sites_find(&sites, probe_kind_for(&request)->source, &request);
	if (!err)
		err = plan_make(&plan, &sites, &wanted);
	if (!err)
		err = output_open(&output, common->report_path, common_options_renderer(common));
	if (!err)
		err = output_write(&output, describe(&plan));
	return err ?: output_finish(&output);
}

int list_main(int argc, char **argv)
{
	struct common_options common = { 0 };
	struct cli_arguments arguments;
	int err = common_options_parse(&common, OPTIONS_JSON | OPTIONS_OUTPUT, &cli, argc, argv,
				       &arguments);

	if (err == CLI_HELP_SHOWN)
		return STATUS_DONE;
	if (!err && !arguments.operand_count)
		err = error_usage("name the function to list");
	load_init();
	return err || list_sites(arguments.operands[0], &common) ? error_print() : STATUS_DONE;
}
