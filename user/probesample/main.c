/* probesample's entry point: dispatches to the subcommand. */
#include "lib/cli/options.h"
#include "probesample/commands.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *help;
} commands[] = {
	{ "list", list_main, "show where a function would be probed" },
	{ "record", record_main, "probe a function, and write samples to a file" },
	{ "report", report_main, "count a recording's samples by stack" },
	{ "script", script_main, "print a recording's samples, one after another" },
};

static void print_help(FILE *out)
{
	fputs("Usage: probesample COMMAND [OPTIONS]\n\n"
	      "Sample kernel and user functions, tracepoints and USDT probes, filtered in "
	      "BPF.\n\nCommands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].help);
	fputs("\nEach command has its own --help. --check and --version need no command.\n\n"
	      "Examples:\n"
	      "  probesample record -x libc.so.6 malloc -f 'arg0 > 4096' -g -- ./app\n"
	      "  probesample report\n",
	      out);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return STATUS_USAGE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	for (int i = 1; i < argc && argv[1][0] == '-'; i++)
		if (!strcmp(argv[i], "--check"))
			return record_main(argc, argv);
	if (!strcmp(argv[1], "-h") || !strcmp(argv[1], "--help")) {
		print_help(stdout);
	} else if (!strcmp(argv[1], "--version")) {
		cli_print_version(stdout);
	} else {
		error_usage("unknown command '%s': see probesample --help", argv[1]);
		return error_print();
	}
	return STATUS_DONE;
}
