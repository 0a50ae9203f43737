/* Runs the search for a function's sites, and explains an empty or incomplete result. */
#include "probesample/sites/sites.h"

#include "lib/base/notes.h"
#include "probesample/sites/query.h"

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

	return COMPARE(a->address, b->address)
		       ?: COMPARE(a->inline_frames.count, b->inline_frames.count);
}

static void note_caveats(const struct sites *sites)
{
	size_t count = 0;

	vector_for_each(site, &sites->all)
		count += site->count_caveat != COUNT_IS_OF_CALLS && !site->skipped;
	if (count)
		note_add(
			"count_caveat",
			"The hits of %zu of the %zu sites are not calls: each is a loop's head, or "
			"was moved out of a loop.",
			count, sites->all.count);
}

int sites_find(struct sites *sites, const struct site_source *source,
	       const struct site_request *request)
{
	struct query query = { .request = request, .sites = sites };
	const char *function = request->function;
	int err;

	*sites = (struct sites){ .function = function };
	if (request->elf_name && request->kernel_file)
		return error_usage("-x does not go with -k");
	if (request->debug_file && !request->elf_name)
		return error_usage("--debug-file goes with -x: for the kernel, use -k");
	err = query_parse(&query, function) ?: source->search(&query);
	if (!err && !sites->all.count)
		err = explain_absence(&query, source);
	if (!err && sites->all.count > MAX_SITES)
		err = error_usage("%s has more than %d sites: narrow it down", function, MAX_SITES);
	vector_sort(&sites->all, by_address);
	if (!err)
		keep_best_matches(sites, query.pattern.text != NULL);
	if (!err && !request->at_return)
		note_caveats(sites);
	if (!err && query.dwarf_problem) {
		sites->blind_spot =
			xasprintf("%s, so inlined copies may be missing.", query.dwarf_problem);
		note_warn("dwarf_unreadable", "%s", sites->blind_spot);
	} else if (!err && (!query.had_dwarf || query.has_plain_symbols)) {
		char *how = source->dwarf_remedy(sites);

		sites->blind_spot =
			xasprintf("With no DWARF, inlined copies cannot be seen: %s.", how);
		note_add("no_dwarf", "%s", sites->blind_spot);
		free(how);
	}
	query_free(&query);
	return err;
}

size_t sites_count_skipped(const struct sites *sites)
{
	size_t count = 0;

	vector_for_each(site, &sites->all)
		count += site->skipped != NULL;
	return count;
}
