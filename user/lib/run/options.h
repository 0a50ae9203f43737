/* The options that several commands share. */
#pragma once

#include "lib/cli/options.h"
#include "lib/output/output.h"

/* Which tasks and CPUs to watch. */
struct target_options {
	id_list pids, tids;
	const char *cgroup, *comm;
	struct cpu_set cpus;
	bool with_children;
};

struct common_options {
	struct target_options target;
	uint64_t duration_ns;
	const char *btf_path, *report_path, *prom_path;
	bool check, json, timestamps;
};

enum option_group {
	OPTIONS_TASKS = 1,  /* -p --children -t -c --comm */
	OPTIONS_RUN = 2,    /* -C -d -T --prom-file --check --btf */
	OPTIONS_JSON = 4,   /* -j */
	OPTIONS_OUTPUT = 8, /* -o */
};

/* cli_parse() with the command's own tables, plus `groups`, a mask of enum option_group. */
int common_options_parse(struct common_options *options, unsigned int groups,
			 const struct cli_command *command, int argc, char **argv,
			 struct cli_arguments *arguments);

static inline renderer *common_options_renderer(const struct common_options *options)
{
	return options->json ? render_json : render_text;
}
