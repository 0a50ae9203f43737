/* The tables and help text of the shared options. */
#include "lib/run/options.h"

#include "lib/base/clock.h"

int common_options_parse(struct common_options *options, unsigned int groups,
			 const struct cli_command *command, int argc, char **argv,
			 struct cli_arguments *arguments)
{
	const struct cli_option task_options[] = {
		{ "pid", 'p', "PID,...", .ids = &options->target.pids,
		  .help = "watch these processes" },
		{ "children", .flag = &options->target.with_children,
		  .help = "with -p, also watch their descendants, present and future" },
		{ "tid", 't', "TID,...", .ids = &options->target.tids,
		  .help = "watch these threads" },
		{ "cgroup", 'c', "CGROUP", .text = &options->target.cgroup,
		  .help = "watch this cgroup and those below it" },
		{ "comm", 0, "NAME", .text = &options->target.comm,
		  .help = "watch processes and threads with this name" },
		{ 0 },
	};
	const struct cli_option run_options[] = {
		{ "cpus", 'C', "LIST", .cpus = &options->target.cpus,
		  .help = "watch these CPUs, such as 0,2-5" },
		{ "duration", 'd', "TIME", .seconds = &options->duration_ns, .min = NS_PER_MS,
		  .help = "stop after TIME, such as 10, 1.5s, 250ms or 2m" },
		{ "timestamps", 'T', .flag = &options->timestamps,
		  .help = "show the time of each report" },
		{ "prom-file", 0, "FILE", .text = &options->prom_path,
		  .help = "also write metrics for node_exporter, each interval (default 15s)" },
		{ "check", .flag = &options->check,
		  .help = "say what this host offers and lacks; measure nothing" },
		{ "btf", 0, "FILE", .text = &options->btf_path,
		  .help = "read kernel BTF from FILE, for a kernel built without it" },
		{ 0 },
	};
	const struct cli_option json_options[] = {
		{ "json", 'j', .flag = &options->json, .help = "write JSON lines" },
		{ 0 },
	};
	const struct cli_option report_file_options[] = {
		{ "output", 'o', "FILE", .text = &options->report_path,
		  .help = "write the report to FILE" },
		{ 0 },
	};
	/* In the order of enum option_group. */
	const struct cli_option *tables[] = { task_options, run_options, json_options,
					      report_file_options };
	struct cli_command whole = *command;
	size_t count = 0;

	while (whole.tables[count])
		count++;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		if (groups >> i & 1)
			whole.tables[count++] = tables[i];
	return cli_parse(&whole, argc, argv, arguments);
}
