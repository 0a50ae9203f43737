/* Runs the search for a function's sites, and explains an empty or incomplete result. */
#include "probesample/sites/sites.h"

#include <limits.h>
#include <unistd.h>

#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "lib/run/target.h"
#include "lib/symbols/demangle.h"
#include "probesample/sites/tracepoints.h"
#include "probesample/sites/usdt.h"

#define MOST_NAMES_LISTED 8

/* The keys of the table, or the first few. The text must not be freed. */
static const char *list_names(const struct table *names)
{
	size_t shown = 0;
	char *text = NULL;

	table_for_each(char, name, names)
		if (shown++ < MOST_NAMES_LISTED)
			xappendf(&text, "; ", "%s", (const char *)table_key(name, NULL));
	if (shown > MOST_NAMES_LISTED)
		xappendf(&text, "; ", "and %zu more", shown - MOST_NAMES_LISTED);
	return intern_and_free(text);
}

static int explain_empty_line(const struct query *query, const char *where)
{
	const struct nearest_lines *nearest = &query->nearest;
	char *hint = NULL;

	if (nearest->before)
		xappendf(&hint, "", "try %s:%d", query->file, nearest->before);
	if (nearest->after)
		xappendf(&hint, " ", "%s %s:%d", hint ? "or" : "try", query->file, nearest->after);
	return error_usage("no statement of %s starts at %s: %s", where, query->sites->function,
			   intern_and_free(hint) ?: "it has no code from a file of that name");
}

/* Keeps the sites of the functions that match best, and says which if that was in doubt. */
static void keep_best_matches(struct sites *sites, bool is_by_name)
{
	struct table kept = { 0 }, others = { 0 };
	enum name_match best = NAME_DIFFERS;
	size_t count = 0;

	vector_for_each(site, &sites->all)
		best = site->match > best ? site->match : best;
	vector_for_each(site, &sites->all) {
		if (is_by_name && site->match >= NAME_IS_SUFFIX)
			table_intern(site->match == best ? &kept : &others, site->signature);
		if (site->match == best)
			sites->all.items[count++] = *site;
	}
	sites->all.count = count;
	if (table_count(&kept) > 1)
		note_warn("several_functions", "%s names %zu functions: %s.", sites->function,
			  table_count(&kept), list_names(&kept));
	if (table_count(&others))
		note_warn("several_functions",
			  "%s is the whole name of one function, and so does not stand for %s.",
			  sites->function, list_names(&others));
	if (best == NAME_IS_OF_WRAPPER)
		note_warn("wrapper",
			  "%s is a wrapper that Go's compiler wrote. Calls that go straight to the "
			  "function behind it are not counted.",
			  sites->function);
	table_clear(&kept, NULL);
	table_clear(&others, NULL);
}

static int explain_absence(struct query *query, const struct site_source *source)
{
	const struct sites *sites = query->sites;
	const char *where = sites->path ?: query->request->kernel_file ?: "the kernel";

	if (query->dwarf_problem)
		return error_usage("%s was not found, but %s", sites->function,
				   query->dwarf_problem);
	if (query->file && !query->had_dwarf)
		return error_usage("%s needs DWARF, and %s has none: %s", sites->function, where,
				   source->dwarf_remedy(sites));
	if (query->address)
		return error_usage("no function of %s is known to hold the address %s", where,
				   sites->function);
	if (query->line)
		return explain_empty_line(query, where);
	if (table_count(&query->overloads))
		return error_usage("no function %s in %s: its overloads are %s", sites->function,
				   where, list_names(&query->overloads));
	query->is_suggesting = !query->pattern.is_glob;
	if (query->is_suggesting)
		source->search(query);
	if (query->had_dwarf || query->near.count)
		return error_usage("no function %s in %s%s", sites->function, where,
				   suggestions_text(&query->near));
	return error_usage("no function %s in %s: if it is inlined or static, %s", sites->function,
			   where, source->dwarf_remedy(sites));
}

static int by_address(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return COMPARE(b->kind == SITE_TRACEPOINT, a->kind == SITE_TRACEPOINT) ?: COMPARE(a->address, b->address)
		       ?: COMPARE(a->inline_frames.count, b->inline_frames.count)
		       ?: a->kind == SITE_TRACEPOINT ? strcmp(a->name, b->name) : 0;
}

size_t sites_count_caveats(const struct sites *sites)
{
	size_t count = 0;

	vector_for_each(site, &sites->all)
		count += site->count_caveat != COUNT_IS_OF_CALLS && !site->skipped;
	return count;
}

/* --return probes only entries, and counts a call once even if a loop leads back to its entry. */
static void note_caveats(const struct sites *sites, bool at_return)
{
	size_t shared = 0;

	vector_for_each(site, &sites->all)
		if (site->shares_code_with && !site->skipped && !shared++)
			note_add("shared_code",
				 "%s has the same code as %s, so the calls of both are counted.",
				 demangled(site->name), demangled(site->shares_code_with));
	if (sites_count_caveats(sites) && (shared || !at_return))
		note_add("count_caveat",
			 "The hits of %zu of the %zu sites may not be one for each call: the table "
			 "of sites says why.",
			 at_return ? shared : sites_count_caveats(sites), sites->all.count);
}

static void note_blind_spot(const struct query *query, const struct site_source *source)
{
	struct sites *sites = query->sites;

	if (query->dwarf_problem) {
		sites->blind_spot =
			xasprintf("%s, so inlined copies may be missing.", query->dwarf_problem);
		note_warn("dwarf_unreadable", "%s", sites->blind_spot);
	} else if (!query->had_dwarf || query->has_plain_symbols) {
		char *how = source->dwarf_remedy(sites);

		sites->blind_spot =
			xasprintf("With no DWARF, inlined copies cannot be seen: %s.", how);
		note_add("no_dwarf", "%s", sites->blind_spot);
		free(how);
	}
}

static int search(struct query *query, const struct site_source *source)
{
	const struct site_request *request = query->request;

	if (query->is_usdt && !request->elf_name)
		return error_usage("%s needs -x, for the program or library that has it",
				   query->sites->function);
	if (!query->is_tracepoint)
		return source->search(query);
	/* That finds no function, but gives the tracepoint's expressions the kernel's DWARF. */
	return (request->kernel_file ? kernel_sites.search(query) : 0) ?: tracepoints_find(query);
}

/* `sites->all` starts empty. */
static int find_operand(struct sites *sites, const struct site_source *source,
			const struct site_request *request)
{
	struct query query = { .request = request, .sites = sites };
	int err = query_parse(&query, sites->function) ?: search(&query, source);

	if (!err && !query.found)
		err = explain_absence(&query, source);
	vector_sort(&sites->all, by_address);
	if (!err && sites->all.count <= MAX_SITES)
		keep_best_matches(sites, query.pattern.text != NULL);
	if (!err && !query.is_tracepoint && !query.is_usdt && !sites->blind_spot)
		note_blind_spot(&query, source);
	query_free(&query);
	return err;
}

/* Operands can overlap, or be aliases, and a call must count once. Gives the first of each. */
static bool is_repeated(struct table *taken, const struct site *site, size_t operand)
{
	const uint64_t key[] = { site->address ?: (uintptr_t)site->name, site->kind,
				 site->inline_frames.count };
	bool is_new;
	size_t *first = table_get(taken, key, sizeof(key), sizeof(*first), &is_new);

	*first = is_new ? operand : *first;
	return *first != operand;
}

static int find_operands(struct sites *sites, const struct site_source *source,
			 const struct site_request *request)
{
	__typeof__(sites->all) all = { 0 };
	struct table taken = { 0 };
	size_t unread_units = 0;
	int err = 0;

	for (size_t i = 0; !err && i < request->operand_count; i++) {
		sites->function = request->operands[i];
		sites->unread_units = 0;
		err = find_operand(sites, source, request);
		if (err && i && request->to_probe && !strpbrk(sites->function, ":*"))
			error_usage("%s; a command goes after --", error_message());
		unread_units = unread_units ?: sites->unread_units;
		vector_for_each(site, &sites->all)
			if (!is_repeated(&taken, site, i))
				*vector_push(&all) = *site;
		vector_free(&sites->all);
		if (!err && all.count > MAX_SITES)
			err = error_usage("%s has more than %d sites: narrow it down%s",
					  i ? "the run" : sites->function, MAX_SITES,
					  request->to_probe ? "" : ", or list only --functions");
	}
	sites->all = all;
	sites->unread_units = unread_units;
	table_clear(&taken, NULL);
	return err;
}

int sites_find(struct sites *sites, const struct site_source *source,
	       const struct site_request *request)
{
	char *operands = NULL;
	int err;

	*sites = (struct sites){ 0 };
	if (request->elf_name && request->kernel_file)
		return error_usage("-x does not go with -k");
	if (request->debug_file && !request->elf_name)
		return error_usage("--debug-file goes with -x: for the kernel, use -k");
	err = find_operands(sites, source, request);
	for (size_t i = 0; i < request->operand_count; i++)
		xappendf(&operands, " ", "%s", request->operands[i]);
	sites->function = intern_and_free(operands);
	if (request->operand_count > 1)
		vector_sort(&sites->all, by_address);
	if (!err)
		note_caveats(sites, request->at_return);
	return err;
}

int sites_open(struct sites *sites, const struct site_source *source,
	       const struct site_request *request, struct site *nowhere)
{
	struct query query = { .request = request, .sites = sites };
	int err;

	*sites = (struct sites){ 0 };
	err = source->search(&query);
	*nowhere = (struct site){ .info = query.first_info };
	query_free(&query);
	return err;
}

bool site_request_has_only_tracepoints(const struct site_request *request)
{
	for (size_t i = 0; i < request->operand_count; i++)
		if (!operand_is_tracepoint(request->operands[i]))
			return false;
	return request->operand_count > 0;
}

void site_request_default_file(struct site_request *request, char *const *command)
{
	id_list pids = target_processes(request->target);
	char link[32], path[PATH_MAX] = "";
	bool wants_file = !request->elf_name && !site_request_has_only_tracepoints(request);

	for (size_t i = 0; i < request->operand_count; i++)
		wants_file &= text_starts_with(request->operands[i], USDT_PREFIX) ||
			      operand_is_tracepoint(request->operands[i]);
	snprintf(link, sizeof(link), "/proc/%d/exe", pids.count ? pids.items[0] : 0);
	if (wants_file && request->operand_count)
		request->elf_name = command					 ? *command
				    : readlink(link, path, sizeof(path) - 1) > 0 ? intern(path)
										 : NULL;
	vector_free(&pids);
}

size_t sites_count_skipped(const struct sites *sites)
{
	size_t count = 0;

	vector_for_each(site, &sites->all)
		count += site->skipped != NULL;
	return count;
}

uint32_t sites_index_of_file(struct sites *sites, struct elf_file *file)
{
	uint32_t index = 0;

	while (index < sites->files.count && sites->files.items[index] != file)
		index++;
	if (index == sites->files.count) {
		*vector_push(&sites->files) = file;
		file->extra_references++;
	}
	return index;
}
