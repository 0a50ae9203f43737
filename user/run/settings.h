/* The options that tools share. A tool lists the tables that apply to it. */
#pragma once

#include "cli/options.h"
#include "output/output.h"

struct run_settings {
	id_list pids, tids;
	const char *cgroup;
	const char *comm;
	struct cpu_set cpus;
	uint64_t duration_ns;
	const char *btf_path;
	bool check;
	const char *report_path, *prom_path;
	bool json;
	bool timestamps;
};

extern struct run_settings run_settings;

extern const struct cli_option task_options[];	      /* -p -t -c --comm */
extern const struct cli_option run_options[];	      /* -C -d -T --prom-file --check --btf */
extern const struct cli_option json_options[];	      /* -j */
extern const struct cli_option report_file_options[]; /* -o */

static inline renderer *settings_renderer(void)
{
	return run_settings.json ? render_json : render_text;
}
