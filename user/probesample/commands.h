/* The subcommands' entry points. argv[0] is the subcommand; each returns the exit status. */
#pragma once

#define FUNCTION_HELP                                                                              \
	"FUNCTION is NAME, a glob, NAME+OFFSET, NAME@FILE, FILE:LINE, 0xADDRESS,\n"                \
	"a tracepoint as SUBSYSTEM:NAME, or usdt:PROVIDER:NAME."
#define DEFAULT_RECORDING "probesample.data"

int record_main(int argc, char **argv);
int list_main(int argc, char **argv);
int script_main(int argc, char **argv);
int report_main(int argc, char **argv);
