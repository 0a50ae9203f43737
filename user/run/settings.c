#include "run/settings.h"

#include "base/clock.h"

struct run_settings run_settings;

const struct cli_option task_options[] = {
	{ "pid", 'p', "PID,...", .ids = &run_settings.pids, .help = "watch these processes" },
	{ "tid", 't', "TID,...", .ids = &run_settings.tids, .help = "watch these threads" },
	{ "cgroup", 'c', "CGROUP", .text = &run_settings.cgroup,
	  .help = "watch this cgroup and those below it" },
	{ "comm", 0, "NAME", .text = &run_settings.comm,
	  .help = "watch processes and threads with this name" },
	{ 0 },
};

const struct cli_option run_options[] = {
	{ "cpus", 'C', "LIST", .cpus = &run_settings.cpus, .help = "watch these CPUs, as 0,2-5" },
	{ "duration", 'd', "TIME", .seconds = &run_settings.duration_ns, .min = NS_PER_MS,
	  .help = "stop after TIME, as 10, 1.5s, 250ms or 2m" },
	{ "timestamps", 'T', .flag = &run_settings.timestamps,
	  .help = "show the time of each report" },
	{ "prom-file", 0, "FILE", .text = &run_settings.prom_path,
	  .help = "also write metrics for node_exporter, each interval (default 15s)" },
	{ "check", .flag = &run_settings.check,
	  .help = "say what this host offers and lacks; measure nothing" },
	{ "btf", 0, "FILE", .text = &run_settings.btf_path,
	  .help = "type information for a kernel that has none built in" },
	{ 0 },
};

const struct cli_option json_options[] = {
	{ "json", 'j', .flag = &run_settings.json, .help = "write JSON lines" },
	{ 0 },
};

const struct cli_option report_file_options[] = {
	{ "output", 'o', "FILE", .text = &run_settings.report_path,
	  .help = "write the report to FILE" },
	{ 0 },
};
