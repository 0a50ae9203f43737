/* Each takes its own arguments, with its name first, and returns the exit status. */
#pragma once

#define DEFAULT_RECORDING "probesample.data"

int record_main(int argc, char **argv);
int list_main(int argc, char **argv);
int script_main(int argc, char **argv);
int report_main(int argc, char **argv);
