/* Prints --help from the option tables, and --version. */
#include <bpf/libbpf.h>
#include <errno.h>

#include "lib/cli/options.h"

#define HELP_COLUMN 26

static void print_table(const struct cli_option *row, FILE *out)
{
	for (; row && row->name; row++) {
		const char *value = cli_choices(row) ?: row->value_name;
		int width =
			row->letter ? fprintf(out, "  -%c, ", row->letter) : fprintf(out, "      ");

		width += fprintf(out, "--%s%s%s", row->name, value ? " " : "", value ? value : "");
		if (width >= HELP_COLUMN - 1) {
			fputc('\n', out);
			width = 0;
		}
		fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", row->help);
	}
}

void cli_print_help(const struct cli_command *command, FILE *out)
{
	fprintf(out, "Usage: %s %s\n\n%s\n\nOptions:\n", command->name, command->usage,
		command->summary);
	for (size_t i = 0; i < CLI_MAX_TABLES; i++)
		print_table(command->tables[i], out);
	print_table(cli_basic_options, out);
	fprintf(out, "\nExamples:\n%s", command->examples);
}

void cli_print_version(FILE *out)
{
	fprintf(out, "%s %s (libbpf %s)\n", program_invocation_short_name, PROBEKIT_VERSION,
		libbpf_version_string());
}
