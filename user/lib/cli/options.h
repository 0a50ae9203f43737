/* Command-line options, declared as table rows from which both parsing and --help derive. */
#pragma once

#include <stdio.h>

#include "lib/base/cpus.h"
#include "lib/cli/values.h"

#define PROBEKIT_VERSION "0.1.0"

/* A row sets exactly one of the destinations, which also gives the option its type. */
struct cli_option {
	const char *name;
	char letter;
	const char *value_name;
	const char *help;

	bool *flag;
	const char **text;
	uint64_t *number;
	uint64_t *size;
	uint64_t *seconds;   /* a time; a bare number is seconds */
	uint64_t *threshold; /* a time that needs its unit */
	id_list *ids;
	struct cpu_set *cpus;

	/* Optional, for `text`: the allowed values, as "a|b|c". */
	const char *choices;
	/* Alternative to `choices`: returns each allowed value, and NULL past the last. */
	const char *(*choice_at)(size_t index);
	/* For numbers, sizes and times. A `max` of 0 means no upper limit. */
	uint64_t min, max;
};

#define CLI_MAX_TABLES 8

struct cli_command {
	const char *name;
	const char *usage;
	const char *summary;
	const char *examples;
	/* Each table ends with a row that has no name. */
	const struct cli_option *tables[CLI_MAX_TABLES];
	size_t max_operands;
	bool takes_command;
};

#define CLI_MAX_OPERANDS 64

struct cli_arguments {
	const char *operands[CLI_MAX_OPERANDS];
	size_t operand_count;
	/* What follows "--", or NULL. */
	char **command;
};

/* Returns 0, a negative errno, or CLI_HELP_SHOWN after printing the help or the version. */
#define CLI_HELP_SHOWN 1
int cli_parse(const struct cli_command *command, int argc, char **argv,
	      struct cli_arguments *arguments);

/* The option's allowed values as "a|b|c", or NULL if it takes any value. */
const char *cli_choices(const struct cli_option *row);
void cli_print_help(const struct cli_command *command, FILE *out);
void cli_print_version(FILE *out);

/* -v, -h and --version, which every command has. */
extern const struct cli_option cli_basic_options[];
