/* Finds each site's exits, also in libraries, and the places that its calls return to. */
#include "probesample/returns/user_returns.h"

#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "lib/symbols/demangle.h"
#include "probesample/progress.h"
#include "probesample/returns/return_places.h"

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
static const char *uretprobe_harm(const struct code *code, const struct site *site)
{
	/* These keep their return address, or tell by it which library has called them. */
	static const char *const readers[] = { "dl*open",    "dl*sym",	    "*setjmp", "*vfork",
					       "getcontext", "swapcontext", NULL };

	if (!code_is_entered_by_call(code, site->address))
		return "its unwind rules do not show a return address on top of its stack";
	return site->returns.reads_return_address || text_matches_any(site->function, readers)
		       ? "it reads its return address"
		       : NULL;
}

static void choose_way(const struct code *code, struct site *site,
		       const struct return_request *request)
{
	const char *harm = request->replaces_addresses ? uretprobe_harm(code, site) : NULL;
	struct site_returns *returns = &site->returns;
	struct frame_rule rule;

	if (request->replaces_addresses && !harm) {
		returns->exits.count = 0;
		returns->replaces_address = true;
		returns->unfollowed = NULL;
		return;
	}
	if (harm)
		note_add("no_uretprobe", "%s has no uretprobe, since %s.",
			 demangled(site->function), harm);
	returns->may_be_missed = returns->unfollowed != NULL;
	/* The PLT pushes two words before it jumps to the loader. */
	if (code_frame_rule(code, site->address, &rule) && rule.base_register == REGISTER_SP)
		returns->pushed_before_entry = (int32_t)(rule.offset - ENTRY_CFA_OFFSET);
}

static void note_unfollowed(const struct sites *sites)
{
	const struct site *first = NULL;
	size_t count = 0;
	char others[48] = "";

	vector_for_each(site, &sites->all)
		if (!site->skipped && site->returns.may_be_missed && !count++)
			first = site;
	if (count > 1)
		snprintf(others, sizeof(others), " (like %zu other sites)", count - 1);
	if (first)
		note_add("unfollowed_exit",
			 "%s%s is also probed where its calls return to, since %s. The first calls "
			 "from a place that was not known beforehand can return unseen, and count "
			 "in "
			 "`lost` or in `unreturned`.",
			 demangled(first->function), others, first->returns.unfollowed);
}

int user_returns_find(struct sites *sites, const struct return_request *request)
{
	struct resolver resolver = { sites, request->target, request->command };
	struct exit_finder finder = { sites, MOST_USER_EXITS, resolver_follow_slot, &resolver };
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
		choose_way(&home->code, site, request);
		if (needs_recovery && !site->skipped) {
			add_recovery(&home->code, site);
			needs_recovery = false;
		}
	}
	progress_end();
	if (!err)
		return_places_find(&resolver, sites, MOST_USER_EXITS);
	note_unfollowed(sites);
	resolver_close(&resolver);
	return err;
}
