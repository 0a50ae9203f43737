/* Finds the entries that another function has too: by identical code folding, or through IFUNCs. */
#include "lib/base/text.h"
#include "lib/symbols/demangle.h"
#include "probesample/dwarf/search.h"
#include "probesample/sites/caveats.h"
#include "probesample/sites/ifunc.h"

struct other_name {
	struct site *site;
	const char *name;
};

struct sharing {
	struct search *search;
	/* From an address in the file to the entry site there. */
	struct table entries;
	/* The names that may be mere aliases; and of those, whether DWARF defines each. */
	VECTOR(struct other_name) unsure;
	struct table is_defined;
	const char *resolver;
};

/* As open64 is of open. */
static bool is_large_file_name(const char *name, const char *of)
{
	return text_starts_with(name, of) && !strcmp(name + strlen(of), "64");
}

/* Names that start with an underscore are a library's or the kernel's own for a public function. */
bool symbols_are_aliases(const char *a, const char *b)
{
	char first[LONGEST_DEMANGLED], second[LONGEST_DEMANGLED];
	size_t stem = strcspn(a, ".");

	if (is_mangled(a) && is_mangled(b))
		return !strcmp(demangle_target(a, true, first, sizeof(first)),
			       demangle_target(b, true, second, sizeof(second)));
	return is_large_file_name(a, b) || is_large_file_name(b, a) ||
	       (*a == '_' && !is_mangled(a)) || (*b == '_' && !is_mangled(b)) ||
	       (stem == strcspn(b, ".") && !strncmp(a, b, stem));
}

static struct site *entry_at(const struct sharing *sharing, uint64_t address)
{
	struct site **site = table_find(&sharing->entries, &address, sizeof(address));

	return site ? *site : NULL;
}

static void mark(struct site *site, const char *other)
{
	site->count_caveat = COUNT_IS_OF_SHARED_CODE;
	site->shares_code_with = site->shares_code_with ?: intern(other);
}

static void take_implementation(void *context, uint64_t address)
{
	struct sharing *sharing = context;
	struct site *site = entry_at(sharing, address);

	if (site && !symbols_are_aliases(site->name, sharing->resolver))
		mark(site, sharing->resolver);
}

static void take_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	struct sharing *sharing = context;
	struct search *search = sharing->search;
	struct site *site = entry_at(sharing, symbol->st_value);

	sharing->resolver = name;
	if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC && search->resolver &&
	    !table_find(&search->matches, &symbol->st_value, sizeof(uint64_t)))
		ifunc_for_each_implementation(search->target->file, symbol, take_implementation,
					      sharing);
	if (!site || GELF_ST_TYPE(symbol->st_info) != STT_FUNC ||
	    symbols_are_aliases(site->function, name))
		return;
	if (!search->info || is_mangled(name)) {
		mark(site, name);
		return;
	}
	*vector_push(&sharing->unsure) = (struct other_name){ site, intern(name) };
	table_get(&sharing->is_defined, name, strlen(name), sizeof(bool), NULL);
	table_get(&sharing->is_defined, site->function, strlen(site->function), sizeof(bool), NULL);
}

static bool *defined_flag(const struct sharing *sharing, const char *name)
{
	return name ? table_find(&sharing->is_defined, name, strlen(name)) : NULL;
}

static bool note_definition(void *context, Dwarf_Die *function, uint64_t entry)
{
	bool *flag = defined_flag(context, die_text(function, DW_AT_name));

	(void)entry;
	if (flag)
		*flag = true;
	return false;
}

/* Of the names of one function, DWARF defines only one. */
static void tell_folding_from_aliases(struct sharing *sharing)
{
	struct debug_info *info = sharing->search->info;
	size_t unread_units = info->unread_units;
	bool is_few = table_count(&sharing->is_defined) <= 4;

	table_for_each(bool, flag, &sharing->is_defined) {
		search_functions(info,
				 &(struct function_search){ note_definition, NULL, sharing,
							    is_few ? table_key(flag, NULL) : NULL,
							    &sharing->entries });
		if (!is_few)
			break;
	}
	info->unread_units = unread_units;
	vector_for_each(other, &sharing->unsure)
		if (*defined_flag(sharing, other->name) &&
		    *defined_flag(sharing, other->site->function))
			mark(other->site, other->name);
}

void caveats_find_shared_code(struct search *search, size_t first)
{
	struct sites *sites = search->query->sites;
	struct sharing sharing = { search };

	for (struct site *site = sites->all.items + first;
	     site < sites->all.items + sites->all.count; site++)
		if (site->kind == SITE_ENTRY)
			*(struct site **)table_get(
				&sharing.entries,
				&(uint64_t){ site->address - search->target->bias },
				sizeof(uint64_t), sizeof(void *), NULL) = site;
	if (table_count(&sharing.entries))
		elf_file_for_each_function(search->target->file, take_symbol, &sharing);
	if (sharing.unsure.count)
		tell_folding_from_aliases(&sharing);
	vector_free(&sharing.unsure);
	table_clear(&sharing.is_defined, NULL);
	table_clear(&sharing.entries, NULL);
}
