/* Sites: the addresses at which a function is probed, one for each copy of it. */
#pragma once

#include <sys/stat.h>

#include "lib/run/options.h"
#include "lib/symbols/frame.h"
#include "probesample/expr/scope.h"

#define MAX_SITES 10000

enum site_kind {
	SITE_ENTRY,   /* the entry of an out-of-line copy */
	SITE_INLINED, /* the start of an inlined copy */
	SITE_INSIDE,  /* a line or an offset */
};

/* Its strings last as long as the process. */
struct site {
	enum site_kind kind;
	/* In the running kernel, or as the file has it. 0 if the kernel hides it. */
	uint64_t address;
	/* The probe's file offset, and its distance in bytes from the site: see nops.h. */
	uint64_t file_offset;
	int64_t probe_distance;
	/* If the probe is one instruction early: what that instruction has not yet written. */
	uint32_t unwritten_registers;
	bool has_unwritten_memory;
	/* The function that was asked for, and the symbol whose code holds the site. */
	const char *name, *function;
	/* The inline frames at the site, innermost first, then `function`. Empty without DWARF. */
	VECTOR(struct inline_frame) inline_frames;
	/* Each may be NULL. `skipped` says why it is not probed. */
	const char *source, *module, *skipped;
	struct scope scope;
};

struct sites {
	/* As typed. */
	const char *function;
	/* The ELF file of user code, or NULL. */
	const char *path;
	/* That file's stat() when the sites were read. */
	struct stat status;
	/* C++ exceptions and Go's runtime walk the stack, and fail on a uretprobe's trampoline. */
	bool has_exceptions, is_go;
	VECTOR(struct site) all;
	/* The kernel's DWARF, without its modules'; or NULL. */
	struct debug_info *kernel_info;
	/* What cannot be seen for lack of DWARF, as a sentence; or NULL. */
	char *blind_spot;
	/* Compilation units whose DWARF could not be read, so that copies in them are missing. */
	size_t unread_units;
};

/* What the user asks to probe. */
struct site_request {
	/* FUNCTION; and -x, -k and --debug-file, each of which may be NULL. */
	const char *function, *elf_name, *kernel_file, *debug_file;
	/* The processes of -p and -t, whose view of the file system is used to find -x. */
	const struct target_options *target;
	/* For `record`: a -k file must match the running kernel, and addresses are runtime ones. */
	bool to_probe;
};

/* Rows of an option table, which fill in a struct site_request. */
// clang-format off
#define SITE_OPTIONS(request) \
	{ "exec", 'x', "ELF", .text = &(request)->elf_name, \
	  .help = "the function is in this program or library, not the kernel" }, \
	{ "kernel", 'k', "VMLINUX", .text = &(request)->kernel_file, \
	  .help = "the kernel's or a module's file with debug information" }, \
	{ "debug-file", 0, "FILE", .text = &(request)->debug_file, \
	  .help = "the debug information for -x" }
// clang-format on

struct query;

/* Where one kind of probe finds its sites. */
struct site_source {
	/* Adds each matching site with query_add_site(). */
	int (*search)(struct query *query);
	/* How the user can get DWARF for that code, as a clause. The caller frees it. */
	char *(*dwarf_remedy)(const struct sites *sites);
};

extern const struct site_source kernel_sites, user_sites;

/*
 * Rewrites an expression for a probe that was moved off its site. Values that are not yet written
 * at the probe become unknown.
 */
const struct node *site_at_probe(const struct site *site, const struct node *node);
int sites_find(struct sites *sites, const struct site_source *source,
	       const struct site_request *request);
size_t sites_count_skipped(const struct sites *sites);
