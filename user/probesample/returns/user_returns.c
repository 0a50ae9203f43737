/* Finds each site's exits, also in libraries, and falls back on uretprobes. */
#include "probesample/returns/user_returns.h"

#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "lib/symbols/demangle.h"
#include "probesample/progress.h"
#include "probesample/returns/resolver.h"

#define MOST_EXITS 2048
#define URETPROBE_RISK                                                                             \
	"A uretprobe replaces return addresses, which kills a program that throws, panics or "     \
	"switches stacks within the call, even after this run has ended."

static const struct symbol *find_symbol(const struct symtab *symbols, const char *name)
{
	vector_for_each(symbol, &symbols->symbols)
		if (!strcmp(symtab_name(symbols, symbol), name))
			return symbol;
	return NULL;
}

/* Adds the place where Go's runtime goes on after a panic has been recovered from. */
static void add_recovery(struct code *code, struct site *site)
{
	const struct symbol *recovery = find_symbol(code->symbols, "runtime.recovery");
	struct function function = { 0 }, callee;
	uint64_t offset;

	if (recovery)
		code_decode_function(code, recovery->start, &function);
	vector_for_each(call, &function.instructions)
		if (call->flow == FLOW_CALL && code_find_function(code, call->target, &callee) &&
		    text_starts_with(callee.name ?: "", "runtime.gogo") &&
		    elf_file_offset_of(code->file, call->address, &offset))
			*vector_push(&site->returns.exits) =
				(struct exit_point){ EXIT_RECOVERY, 0, offset };
	function_free(&function);
}

static int check_go(const struct code *code, const struct return_request *request)
{
	if (request->replaces_addresses)
		return error_usage(
			"--uretprobe would crash a Go program, whose runtime moves its stacks");
	/* Go gives its assembly functions this suffix since it passes arguments in registers. */
	if (code->decode == x86_decode && !code->file->go &&
	    !find_symbol(code->symbols, "runtime.gogo.abi0"))
		return error_usage("--return needs a Go program to be built by Go 1.18 or later, "
				   "or by 1.17 and to have its symbols");
	return 0;
}

/* Why the site must have no uretprobe, as a clause; or NULL. */
static const char *uretprobe_harm(const struct site *site, bool is_go,
				  const struct return_request *request)
{
	/* These keep their return address, or tell by it which library has called them. */
	static const char *const readers[] = { "dl*open",    "dl*sym",	    "*setjmp",
					       "getcontext", "swapcontext", NULL };

	if (is_go)
		return "a uretprobe would crash a Go program";
	if (request->keeps_addresses)
		return "--calls replaces no return address";
	return site->returns.reads_return_address || text_matches_any(site->function, readers)
		       ? "a uretprobe would change the return address that it reads"
		       : NULL;
}

static void choose_way(struct site *site, bool is_go, const struct return_request *request)
{
	bool wants_uretprobe = request->replaces_addresses;
	struct site_returns *returns = &site->returns;
	const char *harm = uretprobe_harm(site, is_go, request);

	if (!harm && (wants_uretprobe || returns->unfollowed)) {
		returns->exits.count = 0;
		returns->replaces_address = true;
		returns->unfollowed = wants_uretprobe ? NULL : returns->unfollowed;
	} else if (returns->unfollowed) {
		returns->unfollowed =
			intern_and_free(xasprintf("%s, and %s", returns->unfollowed, harm));
		returns->may_be_missed = true;
		site->skipped = returns->exits.count ? NULL : returns->unfollowed;
	}
}

/*
 * One note for all the sites that have a uretprobe which was not asked for, or that have nothing.
 */
static void note_unfollowed(const struct sites *sites, bool has_uretprobe)
{
	const struct site *first = NULL;
	size_t count = 0;
	char others[48] = "";

	vector_for_each(site, &sites->all)
		if (!site->skipped && site->returns.unfollowed &&
		    site->returns.replaces_address == has_uretprobe && !count++)
			first = site;
	if (count > 1)
		snprintf(others, sizeof(others), " (like %zu other sites)", count - 1);
	if (first && has_uretprobe)
		note_warn("uretprobe", "%s%s has a uretprobe, since %s. " URETPROBE_RISK,
			  demangled(first->function), others, first->returns.unfollowed);
	else if (first)
		note_add("unfollowed_exit",
			 "%s%s can return unseen, since %s. Such a call counts in `lost` or in "
			 "`unreturned`.",
			 demangled(first->function), others, first->returns.unfollowed);
}

int user_returns_find(struct sites *sites, const struct return_request *request)
{
	struct resolver resolver = { sites, request->target, request->command };
	struct exit_finder finder = { sites, MOST_EXITS, resolver_follow_slot, &resolver };
	struct code_unit *home = resolver_unit(&resolver, sites->files.items[0]);
	int err = home->code.is_go ? check_go(&home->code, request) : 0;
	bool needs_recovery = home->code.is_go;

	if (!err && request->replaces_addresses)
		note_warn("uretprobe", URETPROBE_RISK);
	vector_for_each(site, &sites->all) {
		progress_show("finding exits", (size_t)(site - sites->all.items), sites->all.count);
		if (err || site->skipped)
			continue;
		exits_find(&finder, home, site);
		choose_way(site, home->code.is_go, request);
		if (needs_recovery && !site->skipped) {
			add_recovery(&home->code, site);
			needs_recovery = false;
		}
	}
	progress_end();
	note_unfollowed(sites, true);
	note_unfollowed(sites, false);
	resolver_close(&resolver);
	return err;
}
