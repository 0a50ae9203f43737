/* What `script` and `report` share: their options, and the life of a reader and an output. */
#pragma once

#include "cli/options.h"
#include "output/output.h"
#include "recording/reader.h"

/* -i */
extern const struct cli_option input_options[];

typedef int replay_job(struct reader *reader, struct output *output);

/* Returns the exit status. A recording that was cut short is read as far as it goes. */
int replay_main(const struct cli_command *cli, int argc, char **argv, replay_job *job);
/* Adds `stack` and `stack_cut_short`. */
void replay_report_stack(struct report *parent, const struct reader *reader, uint32_t id);

static inline const char *replay_function_name(const struct reader *reader, uint32_t id)
{
	return reader->functions.items[id].name ?: UNKNOWN_FUNCTION;
}
