/* The options and the main function that `script` and `report` share. */
#pragma once

#include "lib/run/options.h"
#include "probesample/replay/selection.h"

/* -i, -f, --kallsyms and --vmlinux */
extern const struct cli_option input_options[];

typedef int replay_job(const struct common_options *common, struct selection *selection,
		       struct output *output);

/* Returns the exit status. A recording that was cut short is read as far as it goes. */
int replay_main(const struct cli_command *cli, int argc, char **argv, replay_job *job);
