/* The places at which a function is probed: every copy of it. */
#pragma once

#include <sys/stat.h>

#include "cli/options.h"
#include "expr/scope.h"
#include "symbols/frame.h"

#define MAX_SITES 10000

enum site_kind {
	SITE_ENTRY,   /* of an out-of-line copy */
	SITE_INLINED, /* the start of an inlined one */
	SITE_INSIDE,  /* a line or an offset */
};

/* Its texts last as long as the process. */
struct site {
	enum site_kind kind;
	/* In the running kernel, or as the file has it. 0 if the kernel hides it. */
	uint64_t address;
	/* Of the probe, which may be this many bytes beside the site: see nops.h. */
	uint64_t file_offset;
	int64_t probe_distance;
	/* What the instruction under a probe before the site has yet to write. */
	uint32_t unwritten_registers;
	bool has_unwritten_memory;
	/* The function that was asked for, and the symbol whose code holds the site. */
	const char *name, *function;
	/* The inlined functions around it, and then `function`. Empty without DWARF. */
	VECTOR(struct source_level) levels;
	/* Each may be NULL. `skipped` says why it is not probed. */
	const char *source, *module, *skipped;
	struct scope scope;
};

struct sites {
	/* As typed. */
	const char *function;
	/* The ELF file of user code, or NULL. */
	const char *path;
	/* Of that file, when it was read. */
	struct stat status;
	/* Its exceptions or its runtime walk the stack, and fail on a return address that is not
	 * theirs. */
	bool has_exceptions, is_go;
	VECTOR(struct site) all;
	/* The kernel's DWARF, without its modules'; or NULL. */
	struct debug_info *kernel_info;
	/* What cannot be seen for lack of DWARF, as a sentence; or NULL. */
	char *blind_spot;
	/* Compilation units whose DWARF could not be read, so that copies in them are missing. */
	size_t unread_units;
};

/* -x, -k and --debug-file. */
extern const struct cli_option site_options[];

bool sites_are_in_kernel(void);
/* What the probe must compute to get the site's value; unknown where it cannot. */
const struct node *site_at_probe(const struct site *site, const struct node *node);
/* With `to_probe`, a -k file must be of the running kernel, and addresses are that kernel's. */
int sites_find(struct sites *sites, const char *function, bool to_probe);
