#include "probesample/commands.h"
#include "probesample/sites.h"
#include "run/host.h"
#include "run/load.h"

static const struct cli_command cli = {
	.name = "probesample list",
	.usage = "[OPTIONS] [-x ELF] FUNCTION",
	.summary = "Show where a function would be probed, and which arguments can be read there.",
	.examples = "  probesample list do_epoll_wait\n"
		    "  probesample list -x libc.so.6 malloc\n",
	.tables = { site_options, json_options, report_file_options },
	.max_operands = 1,
};

static struct report *describe(const struct sites *sites)
{
	struct report *report = report_begin("probesample", host_name(), false), *table;

	report_duration(report, "duration_ns", NULL, 0);
	report_count(report, "lost", NULL, 0);
	report_text(report, "object", sites->path ? "file" : NULL, sites->path);
	table = report_add(report, REPORT_TABLE, "sites", "");
	vector_for_each(site, &sites->all)
		sites_report_one(table, sites, site, ~0U);
	sites_report_limits(report, sites);
	return report;
}

int list_main(int argc, char **argv)
{
	struct cli_arguments arguments;
	struct sites sites = { 0 };
	struct output output;
	int err = cli_parse(&cli, argc, argv, &arguments);

	if (err == CLI_ANSWERED)
		return STATUS_DONE;
	if (!err && !arguments.operand_count)
		err = error_usage("name the function to list");
	load_init();
	if (!err)
		err = sites_find(&sites, arguments.operands[0])
			      ?: output_open(&output, run_settings.report_path, settings_renderer())
			      ?: output_write(&output, describe(&sites)) ?: output_finish(&output);
	sites_free(&sites);
	return err ? error_print() : STATUS_DONE;
}
