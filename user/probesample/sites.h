/* The places at which a function is probed: each symbol of that name. */
#pragma once

#include "base/vector.h"
#include "cli/options.h"
#include "filter/arguments.h"
#include "output/report.h"

#define MAX_SITES 256

struct site {
	/* In the running kernel, or as the ELF file has it. 0 if the kernel hides it. */
	uint64_t address;
	uint64_t file_offset;
	/* Why the kernel refused it, or NULL. */
	char *skipped;
};

struct sites {
	const char *function;
	/* The ELF file, or NULL for the kernel. */
	char *path;
	VECTOR(struct site) all;
	struct signature signature;
	/* Compiler-made copies, such as NAME.isra.0, which are not probed; or NULL. */
	char *clones;
};

/* -x */
extern const struct cli_option site_options[];

bool sites_are_in_kernel(void);
int sites_find(struct sites *sites, const char *function);
/* Adds a row to the table, with `args` for the arguments whose bits are set. */
struct report *sites_report_one(struct report *table, const struct sites *sites,
				const struct site *site, unsigned int arguments);
void sites_report_limits(struct report *report, const struct sites *sites);
void sites_free(struct sites *sites);
