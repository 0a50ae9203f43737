/* Sites: the addresses at which a function is probed, one for each copy of it. */
#pragma once

#include "lib/host/registers.h"
#include "lib/run/options.h"
#include "lib/symbols/debuginfod.h"
#include "lib/symbols/frame.h"
#include "probesample/code/loops.h"
#include "probesample/expr/scope.h"
#include "probesample/sites/names.h"

#define MAX_SITES 10000

enum site_kind {
	SITE_ENTRY,   /* the entry of an out-of-line copy */
	SITE_INLINED, /* the start of an inlined copy */
	SITE_INSIDE,  /* a line or an offset */
	SITE_TRACEPOINT,
	SITE_USDT,
};

/* Where a site's probe can go, and what is different there: see placement.h. */
struct probe_position {
	/* In bytes from the site. */
	int64_t distance;
	/* For a uprobe: the kernel does not emulate the instruction. */
	bool is_stepped;
	bool changes_memory;
	/* A call with a bad pointer would fault on the way, and never reach the probe. */
	bool may_fault;
	/* The user stack may not unwind as it would at the site. */
	bool changes_stack;
	/* The stack pointer, less its value at the site. */
	int32_t stack_change;
	uint64_t changed_registers;
};

/* With --return, these identify the call at its entry: see identify_call(). */
#ifdef REGISTER_LINK
#define CALL_REGISTERS (REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_LINK))
#else
#define CALL_REGISTERS REGISTER_BIT(REGISTER_SP)
#endif

enum exit_kind {
	EXIT_OWN,
	/* In another part of the function, or in a function that it tail-calls. */
	EXIT_OF_CALLEE,
	/* The instruction after a call of the function: see callers.h and return_places.h. */
	EXIT_IN_CALLER,
	/* The call instruction before that, where it can lead to other functions too. */
	EXIT_NEXT_CALL,
	/* Not exits themselves: a tail call through the GOT, and a function that it can reach. */
	EXIT_DEPARTURE,
	EXIT_ARRIVAL,
	/* A tail call that leads back to the site. */
	EXIT_REENTRY,
	/* Where Go's runtime resumes after a panic. */
	EXIT_RECOVERY,
};

struct exit_point {
	enum exit_kind kind;
	/* An index into `files`, and an offset in that file; or 0, and a kernel address. */
	uint32_t file;
	uint64_t place;
	/*
	 * The probe is before a return that cannot take one, with the stack pointer this far off.
	 */
	bool is_early;
	int32_t stack_change;
	/* For EXIT_IN_CALLER: how many bytes the probe is past the return address. */
	uint8_t distance;
};

/* How --return sees the returns of a site's calls. */
struct site_returns {
	VECTOR(struct exit_point) exits;
	/* How many of those were known when the run began. */
	size_t first_exits;
	/* By a uretprobe or kretprobe. */
	bool replaces_address;
	/* Why some exit cannot be followed, as a clause; or NULL. */
	const char *unfollowed;
	/* Some exit is unfollowed, and no return probe stands in for it. */
	bool may_be_missed;
	/* The bytes between the top of the stack and the return address at the entry: nearly always
	 * 0. */
	int32_t pushed_before_entry;
	/* A loop leads back to the entry. */
	bool may_reenter;
	/* It, or what it tail-calls, would see that a return probe has replaced that. */
	bool reads_return_address;
};

/* Its strings last as long as the process. */
struct site {
	enum site_kind kind;
	/* In the running kernel, or as the file has it. 0 if the kernel hides it. */
	uint64_t address;
	uint64_t file_offset;
	/* Of a USDT probe: the file offset of the counter that switches it on, or 0. */
	uint64_t semaphore;
	/*
	 * The nearest position that is safe; the first at an emulated instruction, or the same if
	 * there is none; and the one of these that the plan has chosen. All zero in the kernel.
	 */
	struct probe_position nearest, emulated, probe;
	/* The file offsets of the instructions that make `emulated.may_fault` true. */
	VECTOR(uint64_t) faulting_offsets;
	struct site_returns returns;
	/* A kernel function that is probed through a kprobe.multi link. */
	bool is_linked;
	/* The code of an inlined copy or of a line, as the file has it; and its unit, if DWARF has
	 * it. */
	address_ranges ranges;
	Dwarf_Die unit;
	bool is_optimised;
	enum count_caveat count_caveat;
	/* With COUNT_IS_OF_SHARED_CODE: one of the other functions, mangled. */
	const char *shares_code_with;
	/*
	 * What was asked for, and the symbol whose code holds the site. Both are mangled. The
	 * second is NULL for a tracepoint, and may be for a USDT probe.
	 */
	const char *name, *function;
	/* `name` for people. In C++, it has its parameters. */
	const char *signature;
	enum name_match match;
	/* The inline frames at the site, innermost first, then `function`. Empty without DWARF. */
	VECTOR(struct inline_frame) inline_frames;
	/* Each may be NULL. `skipped` says why it is not probed. */
	const char *source, *module, *skipped;
	struct scope scope;
	/* The DWARF of its file, or NULL. */
	struct debug_info *info;
};

struct sites {
	/* The operands as typed. During a search, the one that is being sought. */
	const char *function;
	/* The ELF file of user code, or NULL. */
	const char *path;
	/* That file, and then any library that has exits of tail calls. Empty for the kernel. */
	VECTOR(struct elf_file *) files;
	VECTOR(struct site) all;
	/* With `names_only`, in place of `all`: from each name to its number of sites. */
	struct table names;
	/* The kernel's DWARF, without its modules'; or NULL. */
	struct debug_info *kernel_info;
	/* What cannot be seen for lack of DWARF, as a sentence; or NULL. */
	char *blind_spot;
	/* Compilation units whose DWARF could not be read, so that copies in them are missing. */
	size_t unread_units;
	/* The probes are off, so the files may have been overwritten, and must not be read. */
	bool may_have_changed;
};

/* What the user asks to probe. */
struct site_request {
	const char *const *operands;
	size_t operand_count;
	/* -x, -k and --debug-file, each of which may be NULL. */
	const char *elf_name, *kernel_file, *debug_file;
	/* The processes of -p and -t, whose view of the file system is used to find -x. */
	const struct target_options *target;
	/* The command, whose own copy of a library is the one that -x means; or NULL. */
	char *const *command;
	/* --exact-address: do not move a uprobe to make it cheaper. */
	bool has_exact_address;
	/* For `record`: a -k file must match the running kernel, and addresses are runtime ones. */
	bool to_probe;
	bool at_return;
	/* For `list --functions`: no limit, and nothing but names. */
	bool names_only;
};

/* Rows of an option table, which fill in a struct site_request. */
// clang-format off
#define SITE_OPTIONS(request) \
	{ "exec", 'x', "ELF", .text = &(request)->elf_name, \
	  .help = "the function is in this program or library, not the kernel" }, \
	{ "kernel", 'k', "VMLINUX", .text = &(request)->kernel_file, \
	  .help = "the kernel's or a module's file with debug information" }, \
	{ "debug-file", 0, "FILE", .text = &(request)->debug_file, \
	  .help = "the debug information for -x" }, \
	{ "debuginfod", .flag = &debuginfod_is_enabled, \
	  .help = "have debuginfod-find fetch the debug files that are missing" }, \
	{ "exact-address", .flag = &(request)->has_exact_address, \
	  .help = "do not move a uprobe to an instruction that is cheaper to probe" }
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

/* Rewrites an expression for a probe off its site. Values that differ there become unknown. */
const struct node *position_translate(const struct probe_position *position,
				      const struct node *node);
/* Whether the expression can be read at the position exactly as it can at the site. */
bool position_preserves(const struct probe_position *position, const struct node *node);

static inline uint64_t site_probe_offset(const struct site *site)
{
	return site->file_offset + (uint64_t)site->probe.distance;
}

/* A probe that the code's author has put there. */
static inline bool site_is_static(const struct site *site)
{
	return site->kind == SITE_TRACEPOINT || site->kind == SITE_USDT;
}

static inline bool site_is_in_kernel(const struct sites *sites, const struct site *site)
{
	return !sites->path || site->kind == SITE_TRACEPOINT;
}

/* Whether there are operands, and each is a tracepoint. */
bool site_request_has_only_tracepoints(const struct site_request *request);
/* USDT probes without -x are those of the watched process's program, or of the command's. */
void site_request_default_file(struct site_request *request, char *const *command);
int sites_find(struct sites *sites, const struct site_source *source,
	       const struct site_request *request);
/* Only opens the files, and makes `nowhere` a site that sees their types. */
int sites_open(struct sites *sites, const struct site_source *source,
	       const struct site_request *request, struct site *nowhere);
size_t sites_count_skipped(const struct sites *sites);
size_t sites_count_caveats(const struct sites *sites);
/* Adds the file to `files`, unless it is there. */
uint32_t sites_index_of_file(struct sites *sites, struct elf_file *file);
