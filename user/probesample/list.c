/* `probesample list`: shows a function's sites and the values readable there, without probing. */
#include "lib/host/host.h"
#include "lib/host/privileges.h"
#include "lib/run/load.h"
#include "lib/run/target.h"
#include "lib/symbols/kallsyms.h"
#include "probesample/attach/kind.h"
#include "probesample/calls/graph_report.h"
#include "probesample/calls/options.h"
#include "probesample/commands.h"
#include "probesample/returns/kernel_returns.h"
#include "probesample/site_report.h"
#include "probesample/type_report.h"

static struct site_request request;
static struct target_options target;
static const char *values, *type_name;
static bool shows_variables;
static struct call_options calls;

static const struct cli_option options[] = {
	SITE_OPTIONS(&request),
	{ "args", 'a', "ARG,...", .text = &values,
	  .help = "values to check (default: all parameters and locals)" },
	{ "functions", .flag = &request.names_only,
	  .help = "show only the names that match, however many there are" },
	{ "return", .flag = &request.at_return,
	  .help = "show how `record --return` would see each site's returns" },
	{ "vars", .flag = &shows_variables, .help = "show each site's variables with their types" },
	{ "type", 0, "NAME", .text = &type_name,
	  .help = "show this type's members; FUNCTION may then be left out" },
	CALL_OPTIONS(&calls),
	{ "pid", 'p', "PID,...", .ids = &target.pids,
	  .help = "find the -x file as these processes see it" },
	{ 0 },
};

static const struct cli_command cli = {
	.name = "probesample list",
	.usage = "[OPTIONS] [-x ELF | -k VMLINUX] FUNCTION...",
	.summary = "Show where a function would be probed, and which arguments can be read "
		   "there.\n" FUNCTION_HELP,
	.examples = "  probesample list -k vmlinux skb_headlen\n"
		    "  probesample list -x libc.so.6 'tcache_*'\n"
		    "  probesample list 'sched:*'\n"
		    "  probesample list --type 'struct sk_buff'\n",
	.tables = { options },
	.max_operands = CLI_MAX_OPERANDS,
};

/* The exits of a kernel function are found in the running kernel's code. */
static int prepare_returns(struct sites *sites)
{
	int err = sites->path ? 0 : host_require_privileges() ?: kallsyms_require_addresses();

	if (!err && !sites->path)
		kernel_returns_find(sites);
	return err
		       ?: probe_kind_prepare_returns(probe_kind_for(&request), sites,
						     &(struct return_request){ &target });
}

static int add_sites(struct report *report, struct sites *sites)
{
	struct plan_request wanted = { .values = { { "-a", values, true } },
				       .has_no_default = true,
				       .at_return = request.at_return };
	static struct plan plan;
	struct report *table;
	int err = request.at_return ? prepare_returns(sites) : 0;

	err = err ?: plan_make(&plan, sites, &wanted);
	if (err)
		return err;
	report_count(report, NULL, "sites", sites->all.count);
	table = report_add(report, REPORT_TABLE, "sites", "");
	for (size_t i = 0; i < sites->all.count; i++) {
		struct report *row = report_site_row(&plan, table, i, true);

		if (shows_variables || site_is_static(&sites->all.items[i]))
			report_variables(row, &sites->all.items[i]);
	}
	report_blind_spots(&plan, report);
	return 0;
}

static int add_callees(struct report *report, struct sites *sites)
{
	static struct call_graph graph;
	/* As for a run of a command, which is what lets hooks go into libraries. */
	char *command[] = { (char *)sites->path, NULL };
	int err = call_options_make_graph(&calls, &graph, sites, &target,
					  sites->path && !target.pids.count ? command : NULL);

	if (err)
		return err;
	report_callees(report, &graph);
	call_graph_note_limit(&graph);
	return 0;
}

static int by_name(const void *left, const void *right)
{
	return strcmp(table_key(*(size_t *const *)left, NULL),
		      table_key(*(size_t *const *)right, NULL));
}

static void add_names(struct report *report, const struct sites *sites)
{
	VECTOR(size_t *) sorted = { 0 };
	struct report *table;

	table_for_each(size_t, count, &sites->names)
		*vector_push(&sorted) = count;
	vector_sort(&sorted, by_name);
	report_count(report, NULL, "functions", sorted.count);
	table = report_add(report, REPORT_TABLE, "functions", "");
	vector_for_each(count, &sorted) {
		struct report *row = report_row(table);

		report_count(row, "sites", "SITES", **count);
		report_text(row, "name", "NAME", table_key(*count, NULL));
	}
	vector_free(&sorted);
}

static int describe(struct report *report)
{
	const struct site_source *source = probe_kind_for(&request)->source;
	static struct sites sites;
	struct site nowhere = { 0 };
	int err = request.operand_count ? sites_find(&sites, source, &request)
					: sites_open(&sites, source, &request, &nowhere);

	if (err)
		return err;
	report_duration(report, "duration_ns", NULL, 0);
	report_count(report, "lost", NULL, 0);
	report_text(report, "object", sites.path ? "file" : NULL, sites.path);
	if (request.names_only)
		add_names(report, &sites);
	else if (request.operand_count)
		err = add_sites(report, &sites);
	if (!err && calls.depth)
		err = add_callees(report, &sites);
	if (!err && type_name)
		err = report_type(report, &sites, sites.all.count ? sites.all.items : &nowhere,
				  type_name);
	report_notes(report, 0);
	return err;
}

static int list_sites(const struct cli_arguments *arguments, const struct common_options *common)
{
	struct report *report;
	struct output output;
	int err;

	if (!arguments->operand_count && (!type_name || calls.depth))
		return error_usage("name the function to list");
	if (request.names_only && (values || shows_variables || type_name || calls.depth))
		return error_usage("--functions does not go with -a, --vars, --type or --calls");
	request.operands = arguments->operands;
	request.operand_count = arguments->operand_count;
	request.target = &target;
	request.to_probe = (calls.depth || request.at_return) && !request.elf_name;
	err = call_options_check(&calls) ?: target_check_ids(&target);
	if (err)
		return err;
	site_request_default_file(&request, NULL);
	report = report_begin("probesample", host_name(), false);
	err = describe(report)
		      ?: output_open(&output, common->report_path, common_options_renderer(common));
	if (err) {
		report_free(report);
		return err;
	}
	return output_write(&output, report) ?: output_finish(&output);
}

int list_main(int argc, char **argv)
{
	struct common_options common = { 0 };
	struct cli_arguments arguments;
	int err = common_options_parse(&common, OPTIONS_JSON | OPTIONS_OUTPUT, &cli, argc, argv,
				       &arguments);

	if (err == CLI_HELP_SHOWN)
		return STATUS_DONE;
	load_init();
	return err || list_sites(&arguments, &common) ? error_print() : STATUS_DONE;
}
