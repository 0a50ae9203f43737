/* Follows tail calls through the GOT into libraries, and falls back on uretprobes. */
#include "probesample/returns/user_returns.h"

#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "lib/symbols/demangle.h"
#include "probesample/code/got.h"
#include "probesample/progress.h"
#include "probesample/returns/parts.h"
#include "probesample/sites/ifunc.h"
#include "probesample/sites/libraries.h"
#include "probesample/sites/placement.h"

#define MOST_EXITS 2048
#define URETPROBE_RISK                                                                             \
	"A uretprobe replaces return addresses, which kills a program that throws, panics or "     \
	"switches stacks within the call, even after this run has ended."

struct resolver {
	const struct return_request *request;
	struct elf_file *home;
	/* Found when the first tail call needs them. */
	struct libraries libraries;
	/* From a struct elf_file * to its struct code_unit. */
	struct table units;
};

static struct code_unit *unit_of(struct resolver *resolver, struct elf_file *file)
{
	bool is_new;
	struct code_unit *unit =
		table_get(&resolver->units, &file, sizeof(void *), sizeof(*unit), &is_new);

	/* If it cannot be read, none of its functions decodes. */
	if (is_new)
		code_open(&unit->code, file);
	return unit;
}

struct addition {
	destination_list *destinations;
	struct destination destination;
};

static void add_destination(void *context, uint64_t address)
{
	struct addition *addition = context;

	addition->destination.address = address;
	*vector_push(addition->destinations) = addition->destination;
}

static const char *add_implementations(struct addition *addition, uint64_t resolver)
{
	struct code *code = &addition->destination.unit->code;
	size_t before = addition->destinations->count;
	struct function function;

	if (code_find_function(code, resolver, &function))
		ifunc_for_each_implementation(
			code->file,
			&(GElf_Sym){ .st_value = resolver, .st_size = function.end - resolver },
			add_destination, addition);
	return addition->destinations->count > before
		       ? NULL
		       : "tail-calls an IFUNC whose implementations cannot be found";
}

/* Takes every definition, since which one wins depends on the order in which they were loaded. */
static const char *add_definitions(struct resolver *resolver, const char *name,
				   destination_list *destinations)
{
	const char *problem = NULL;

	if (ifunc_leads_to_vdso(name))
		return "tail-calls a function of the vDSO";
	if (!resolver->libraries.all.count)
		libraries_find(&resolver->libraries, resolver->home, resolver->request->target,
			       resolver->request->command);
	vector_for_each(library, &resolver->libraries.all) {
		const symbol_list *symbols = library_find_exports(library, name);

		for (size_t i = 0; symbols && i < symbols->count; i++) {
			struct addition addition = {
				destinations, { unit_of(resolver, library->file), 0, true }
			};

			if (GELF_ST_TYPE(symbols->items[i].st_info) == STT_GNU_IFUNC)
				problem = add_implementations(&addition, symbols->items[i].st_value)
						  ?: problem;
			else
				add_destination(&addition, symbols->items[i].st_value);
		}
	}
	return destinations->count ? problem : "tail-calls a function whose library was not found";
}

static const char *resolve_slot(void *context, struct code_unit *unit, uint64_t slot,
				destination_list *destinations)
{
	static const char *const got[] = { ".got", ".got.plt", NULL };
	struct addition addition = { destinations, { unit } };
	struct got_entry entry = { 0 };

	/* Any other slot is a variable, which the program can change. */
	if (!is_in_section(&unit->code, slot, got))
		return "makes an indirect tail call";
	if (!got_entry_at(unit->code.file->elf, slot, &entry))
		unit->code.read(&unit->code, slot, &entry.addend, sizeof(entry.addend));
	if (entry.name)
		return add_definitions(context, entry.name, destinations);
	if (entry.type == R_X86_64_IRELATIVE || entry.type == R_AARCH64_IRELATIVE)
		return add_implementations(&addition, entry.addend);
	add_destination(&addition, entry.addend);
	return NULL;
}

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
static const char *uretprobe_harm(const struct site *site, bool is_go)
{
	/* These keep their return address, or tell by it which library has called them. */
	static const char *const readers[] = { "dl*open",    "dl*sym",	    "*setjmp",
					       "getcontext", "swapcontext", NULL };

	if (is_go)
		return "a uretprobe would crash a Go program";
	return site->returns.reads_return_address || text_matches_any(site->function, readers)
		       ? "a uretprobe would change the return address that it reads"
		       : NULL;
}

static void choose_way(struct site *site, bool is_go, bool wants_uretprobe)
{
	struct site_returns *returns = &site->returns;
	const char *harm = uretprobe_harm(site, is_go);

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

/* One note for all the sites that have a uretprobe which was not asked for, or that have nothing.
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

static void close_unit(void *unit)
{
	code_unit_close(unit);
}

int user_returns_find(struct sites *sites, const struct return_request *request)
{
	struct resolver resolver = { request, sites->files.items[0] };
	struct exit_finder finder = { sites, MOST_EXITS, resolve_slot, &resolver,
				      host_has_shadow_stacks() };
	struct code_unit *home = unit_of(&resolver, resolver.home);
	int err = home->code.is_go ? check_go(&home->code, request) : 0;
	bool needs_recovery = home->code.is_go;

	if (!err && request->replaces_addresses)
		note_warn("uretprobe", URETPROBE_RISK);
	vector_for_each(site, &sites->all) {
		progress_show("finding exits", (size_t)(site - sites->all.items), sites->all.count);
		if (err || site->skipped)
			continue;
		exits_find(&finder, home, site);
		choose_way(site, home->code.is_go, request->replaces_addresses);
		if (needs_recovery && !site->skipped) {
			add_recovery(&home->code, site);
			needs_recovery = false;
		}
	}
	progress_end();
	note_unfollowed(sites, true);
	note_unfollowed(sites, false);
	table_clear(&resolver.units, close_unit);
	libraries_free(&resolver.libraries);
	return err;
}
