/* Finds sites in one ELF file: a program, a library, a vmlinux or a module. */
#include <errno.h>

#include "lib/base/notes.h"
#include "lib/symbols/demangle.h"
#include "probesample/dwarf/dropped_results.h"
#include "probesample/dwarf/inline_frames.h"
#include "probesample/dwarf/lines.h"
#include "probesample/dwarf/qualified_names.h"
#include "probesample/dwarf/variables.h"
#include "probesample/expr/btf.h"
#include "probesample/sites/caveats.h"
#include "probesample/sites/go.h"
#include "probesample/sites/ifunc.h"
#include "probesample/sites/placement.h"
#include "probesample/sites/usdt.h"
#include "probesample/sites/variants.h"

/* Of several names for one address, keeps the first that matches best. */
static struct match *add_match(struct search *search, uint64_t address, const char *name,
			       enum name_match quality)
{
	struct match *match =
		table_get(&search->matches, &address, sizeof(address), sizeof(*match), NULL);

	match->address = address;
	if (!match->name || quality > match->quality) {
		match->name = intern(name);
		match->quality = quality;
	}
	return match;
}

static void take_implementation(void *context, uint64_t address)
{
	struct search *search = context;

	add_match(search, address, search->resolver->name, search->resolver->quality);
	search->implementations++;
}

/* A program with cgo has C functions too. A Go older than 1.18 has no table that we read. */
static bool is_go_code(const struct search *search, uint64_t address, struct go_function *function)
{
	const struct go_table *table = search->target->file->go;

	*function = (struct go_function){ 0 };
	return table ? go_function_at(table, address, function) : search->code.is_go;
}

/* A dot in a Go name starts no suffix. */
bool search_has_suffix(const struct search *search, bool (*kind)(const char *symbol),
		       const char *symbol, uint64_t address)
{
	return symbol && kind(symbol) && !is_go_code(search, address, &(struct go_function){ 0 });
}

static void consider_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	struct search *search = context;
	struct go_function go;
	enum name_match quality = is_go_code(search, symbol->st_value, &go)
					  ? query_match_go(search->query, name,
							   go.name && go_function_is_wrapper(&go))
					  : query_match_symbol(search->query, name);
	struct match *match;
	uint64_t offset;

	if (GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE || !quality ||
	    !elf_file_offset_of(search->target->file, symbol->st_value, &offset))
		return;
	match = add_match(search, symbol->st_value, name, quality);
	match->size = symbol->st_size;
	if (quality > search->best_symbol)
		search->best_symbol = quality;
	if (GELF_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC)
		return;
	match->is_done = match->is_resolver = true;
	if (ifunc_leads_to_vdso(name))
		note_add("vdso",
			 "Calls of %s normally go to the kernel's vDSO, which cannot be probed, so "
			 "they are not counted.",
			 name);
	search->resolver = match;
	search->implementations = 0;
	ifunc_for_each_implementation(search->target->file, symbol, take_implementation, search);
	if (!search->implementations && quality != NAME_FITS_GLOB)
		search->err =
			error_usage("%s is an IFUNC whose implementations cannot be found: name "
				    "one of them instead",
				    name);
}

static const char *symbol_at(const struct search *search, uint64_t address)
{
	const struct symtab *functions = &search->target->file->functions;
	const struct symbol *symbol = symtab_find(functions, address);

	return symbol ? symtab_name(functions, symbol) : NULL;
}

struct site *search_add_site(struct search *search, enum site_kind kind, enum name_match quality,
			     const char *name, const char *function, uint64_t address)
{
	struct site *site = query_add_site(search->query, kind, quality, name, function ?: name,
					   address + search->target->bias);

	elf_file_offset_of(search->target->file, address, &site->file_offset);
	site->module = search->target->file->loaded_module;
	site->info = search->info;
	return site;
}

static const char *name_of(Dwarf_Die function)
{
	return die_symbol_name(&function) ?: "?";
}

/* For a site that no DWARF describes. */
void search_describe_without_dwarf(struct search *search, struct site *site, bool is_entry)
{
	struct go_function go;

	if (!is_go_code(search, site->address - search->target->bias, &go))
		site->scope = scope_untyped(is_entry && !symbol_is_clone(site->function));
	else if (go.name)
		go_site_describe(site, &go, GO_INNERMOST);
	else
		site->scope = scope_untyped_go(false);
}

void search_describe_point(struct search *search, struct site *site, const struct code_point *point,
			   const char *symbol)
{
	struct inline_frame inline_frames[MAX_INLINE_FRAMES];
	Dwarf_Die function = point->scopes[point_function(point)];
	struct go_function go;

	if (search->query->request->names_only)
		return;
	if (!strcmp(site->name, name_of(function)))
		site->signature = die_signature(&function) ?: site->signature;
	site->source = point_source(point);
	if (site->kind == SITE_INSIDE && !point->info->is_kernel &&
	    point_has_unreliable_lines(point))
		site->skipped = "its line table overlaps that of discarded code, so the address "
				"might be inside an instruction";
	/* Copied, since the mapped file may be overwritten during the run. */
	for (size_t i = 0, count = inline_frames_at_point(point, inline_frames); i < count; i++)
		*vector_push(&site->inline_frames) =
			(struct inline_frame){ intern(inline_frames[i].function),
					       intern(inline_frames[i].file),
					       inline_frames[i].line };
	if (is_go_code(search, point->address, &go) && (go.flags & GO_IS_ASSEMBLY))
		site->scope = scope_untyped_go(false);
	else if (die_language(&function) == LANGUAGE_ASSEMBLY)
		site->scope = scope_untyped(point->is_out_of_line_entry);
	else
		site->scope = scope_at(
			point, search_has_suffix(search, symbol_is_clone, symbol, point->address),
			site->kind == SITE_INSIDE);
}

static bool is_wanted(void *context, Dwarf_Die *function, uint64_t entry)
{
	struct search *search = context;
	const struct match *match = table_find(&search->matches, &entry, sizeof(entry));
	const char *file = search->query->file;
	bool name_matches = query_match_die(search->query, function);
	Dwarf_Die unit;

	if (match ? match->is_resolver : !name_matches)
		return false;
	search->has_name_in_dwarf |= name_matches;
	return !file || path_ends_with(die_file(function, DW_AT_decl_file), file) ||
	       path_ends_with(dwarf_diename(dwarf_diecu(function, &unit, NULL, NULL)), file);
}

static void take_copy(void *context, const struct code_point *point)
{
	struct search *search = context;
	Dwarf_Die function = point->scopes[point->depth - 1];
	bool is_inlined = point->depth > 1;
	struct match *match =
		is_inlined ? NULL
			   : table_find(&search->matches, &point->address, sizeof(point->address));
	enum name_match by_name = query_match_die(search->query, &function), quality = by_name;
	const char *symbol = symbol_at(search, point->address), *name = name_of(function);
	struct go_function go;
	struct site *site;

	if (match ? match->is_done
		  : !is_inlined &&
			    search_has_suffix(search, symbol_is_fragment, symbol, point->address))
		return;
	/*
	 * An alias shares the inlined copies of the function that it names. A function that was
	 * merged with another by identical code folding does not, and nor does a clone.
	 */
	if (!match && !by_name && (search->has_name_in_dwarf || query_names_clone(search->query)))
		return;
	if (match || !by_name)
		quality = match ? match->quality : search->best_symbol;
	if (!is_inlined && is_go_code(search, point->address, &go) && go.name &&
	    go_function_is_wrapper(&go))
		quality = NAME_IS_OF_WRAPPER;
	/*
	 * Among aliases, show the name that was asked for. An IFUNC's implementation, whose `size`
	 * is 0, keeps its own symbol.
	 */
	if (match && !strchr(match->name, '.') && !(by_name && is_mangled(match->name)))
		name = match->name;
	if (match && match->size)
		symbol = match->name;
	site = search_add_site(search, is_inlined ? SITE_INLINED : SITE_ENTRY, quality, name,
			       symbol, point->address);
	search_describe_point(search, site, point, symbol);
	if (!is_inlined && search->query->request->at_return && !search->query->request->names_only)
		site->scope.may_lack_result = result_may_be_dropped(point, &search->code);
	/* Several compilation units can describe the one copy that the linker kept. */
	if (is_inlined)
		caveats_describe_copy(site, point);
	else
		add_match(search, point->address, name, NAME_DIFFERS)->is_done = true;
}

static void take_line(void *context, const struct code_point *point)
{
	struct search *search = context;
	const char *symbol = symbol_at(search, point->address),
		   *name = name_of(point->scopes[point_function(point)]);
	bool is_wrapper = search->code.is_go && name_is_of_go_instance(name);
	struct site *site = search_add_site(search, SITE_INSIDE,
					    is_wrapper ? NAME_IS_OF_WRAPPER : NAME_IS_WHOLE, name,
					    symbol, point->address);

	search_describe_point(search, site, point, symbol);
	caveats_describe_copy(site, point);
}

static void take_symbol(struct search *search, const struct match *match)
{
	const char *symbol = match->size ? match->name : symbol_at(search, match->address);
	struct site *site = search_add_site(search, SITE_ENTRY, match->quality, match->name, symbol,
					    match->address);

	if (table_count(&search->matches) > 1 ||
	    !scope_from_btf(&site->scope, search->target->btf, match->name))
		search_describe_without_dwarf(search, site, true);
	if (search->query->request->at_return &&
	    search_has_suffix(search, symbol_is_clone, symbol, match->address))
		site->scope.may_lack_result =
			result_of_clone_may_be_dropped(&search->code, match->address);
}

static void note_unread(struct query *query, const struct elf_file *file, size_t units,
			const char *problem)
{
	query->sites->unread_units += units;
	xappendf(&query->dwarf_problem, "; ", "%s: %s", file->debug_path ?: file->path, problem);
}

static const char *name_for_prefilter(const struct query *query)
{
	if (query->pattern.is_glob || query->is_suggesting)
		return NULL;
	return query->pattern.text + strspn(query->pattern.text, ":");
}

static struct debug_info *open_dwarf(struct query *query, struct elf_file *file)
{
	struct debug_info *info = debug_info_shared(file);

	if (!info && strcmp(error_message(), NO_DWARF) != 0)
		note_unread(query, file, 1, error_message());
	else if (!info && file->debug_path)
		log_note("%s: %s", file->debug_path, error_message());
	return info;
}

int search_file(struct query *query, const struct search_target *target)
{
	struct search search = { query, target, open_dwarf(query, target->file) };
	size_t first_site = query->sites->all.count;

	if (search.info) {
		search.info->is_kernel = target->is_kernel;
		search.info->bias = target->bias;
		search.info->code = &search.code;
		query->had_dwarf = true;
		query->first_info = query->first_info ?: search.info;
		if (target->is_kernel && !target->file->is_module)
			query->sites->kernel_info = search.info;
	}
	if (code_open(&search.code, target->file))
		return -EINVAL;
	if (query->is_usdt)
		search.err = usdt_find(&search);
	if (query->address)
		search.err = search_take_address(&search, query->address - target->bias);
	if (query->pattern.text)
		elf_file_for_each_function(target->file, consider_symbol, &search);
	if (search.info && query->line)
		search_line(search.info, query->file, query->line, &query->nearest, take_line,
			    &search);
	else if (search.info && query->pattern.text && !query->offset)
		search_functions(search.info, &(struct function_search){
						      is_wanted, take_copy, &search,
						      name_for_prefilter(query), &search.matches });
	table_for_each(struct match, match, &search.matches) {
		if (query->offset && !search.err && !match->is_resolver &&
		    match->quality == search.best_symbol)
			search.err = search_take_offset(&search, match);
		else if (!match->is_done && !query->file && !query->offset)
			take_symbol(&search, match);
	}
	if (!search.info && target->file->go && !query->is_usdt)
		go_sites_find(query, target->file);
	if (!query->offset && query->pattern.text)
		variants_drop_repeats(query->sites, first_site, &search.code, target->bias);
	if (search.info && search.info->unread_units) {
		char *problem = debug_info_problem(search.info);

		note_unread(query, target->file, search.info->unread_units, problem);
		free(problem);
	}
	if (!search.err && first_site < query->sites->all.count &&
	    query->sites->all.count <= MAX_SITES) {
		sites_place(query, target, &search.code, first_site);
		caveats_find_shared_code(&search, first_site);
		if (query->line || (query->pattern.text && !query->offset))
			variants_note_unseen_copies(query->sites, first_site, &search.code,
						    target->bias);
	}
	table_clear(&search.matches, NULL);
	if (search.info)
		search.info->code = NULL;
	code_close(&search.code);
	return search.err;
}
