/*
 * Drops a variant that calls another, and one that is inlined in another. gcc's DWARF does not say
 * which variant an inlined copy is of. But only a variant can enter its own function with no
 * condition on the way: for a destructor that deletes the next node of a list, that would never
 * end.
 */
#include "probesample/sites/variants.h"

#include "lib/base/notes.h"
#include "lib/symbols/demangle.h"
#include "probesample/code/got.h"

/* In instructions. */
#define LONGEST_LEAD_IN 32

struct variants {
	struct code *code;
	uint64_t bias;
	const struct site *first, *end;
	/* From an address to the entry site there. */
	struct table entries;
};

static const struct site *entry_at(const struct variants *variants, uint64_t address)
{
	const struct site **site = table_find(&variants->entries, &address, sizeof(address));

	return site ? *site : NULL;
}

/* The first jump, call or return from `address` on. */
static bool find_transfer(const struct code *code, uint64_t address, struct instruction *transfer)
{
	for (int i = 0; i < LONGEST_LEAD_IN && code_decode_at(code, address, transfer); i++) {
		if (transfer->flow != FLOW_NEXT)
			return true;
		address += transfer->length;
	}
	transfer->address = address;
	return false;
}

static const struct site *entry_reached_by(const struct variants *variants,
					   const struct instruction *transfer)
{
	const struct site *site = entry_at(variants, transfer->target);
	uint64_t slot = transfer->is_indirect ? transfer->operand_address : 0;
	struct got_entry entry;

	if (!site && !transfer->is_indirect &&
	    !symtab_find(variants->code->symbols, transfer->target))
		slot = got_slot_of_stub(variants->code, transfer->target);
	if (slot && variants->code->file->fd &&
	    got_entry_at(variants->code->file->elf, slot, &entry))
		site = entry_at(variants, entry.symbol.st_value + entry.addend);
	return site;
}

static bool is_in_copy(const struct site *site, uint64_t address)
{
	return site->kind == SITE_ENTRY ||
	       ranges_hold(site->ranges.items, site->ranges.count, address);
}

static bool calls_other_variant(const struct variants *variants, const struct site *site)
{
	struct instruction transfer;
	const struct site *callee;

	if (!find_transfer(variants->code, site->address - variants->bias, &transfer) ||
	    (transfer.flow != FLOW_CALL && transfer.flow != FLOW_JUMP) ||
	    !is_in_copy(site, transfer.address))
		return false;
	callee = entry_reached_by(variants, &transfer);
	return callee && callee != site && callee->signature == site->signature;
}

static bool run_together(const struct variants *variants, uint64_t a, uint64_t b)
{
	struct instruction transfer;

	find_transfer(variants->code, (a < b ? a : b) - variants->bias, &transfer);
	return transfer.address >= (a < b ? b : a) - variants->bias;
}

static bool is_inlined_in_variant(const struct variants *variants, const struct site *site)
{
	size_t depth = site->inline_frames.count;
	const char *caller = depth > 2 ? site->inline_frames.items[1].function : site->function;
	char buffer[LONGEST_DEMANGLED];

	if (site->kind != SITE_INLINED || !caller ||
	    (is_mangled(caller) && is_mangled(site->name) &&
	     strcmp(demangle_target(caller, true, buffer, sizeof(buffer)), site->signature) != 0))
		return false;
	for (const struct site *outer = variants->first; outer < variants->end; outer++)
		if (outer->signature == site->signature && outer->function == site->function &&
		    (outer->inline_frames.count ?: 1) + 1 == depth &&
		    run_together(variants, outer->address, site->address))
			return true;
	return false;
}

/* Without a linkage name, a class of internal linkage has its destructor known by the tilde. */
static bool has_variants(const char *name)
{
	return is_thunk(name) || is_constructor_or_destructor(name) || strstr(name, "::~");
}

void variants_drop_repeats(struct sites *sites, size_t first, struct code *code, uint64_t bias)
{
	struct site *all = sites->all.items;
	size_t count = sites->all.count;
	struct variants variants;
	bool *is_repeat;

	/* Past the limit, the search has not kept all sites, and must fail. */
	if (first == count || count > MAX_SITES)
		return;
	variants = (struct variants){ code, bias, all + first, all + count };
	is_repeat = xcalloc(count, sizeof(bool));
	for (size_t i = first; i < count; i++)
		if (all[i].kind == SITE_ENTRY)
			*(const struct site **)table_get(
				&variants.entries, &(uint64_t){ all[i].address - bias },
				sizeof(uint64_t), sizeof(void *), NULL) = &all[i];
	for (size_t i = first; i < count; i++)
		is_repeat[i] = (has_variants(all[i].name) || is_thunk(all[i].function)) &&
			       (is_inlined_in_variant(&variants, &all[i]) ||
				calls_other_variant(&variants, &all[i]));
	sites->all.count = first;
	for (size_t i = first; i < count; i++)
		if (!is_repeat[i])
			all[sites->all.count++] = all[i];
	table_clear(&variants.entries, NULL);
	free(is_repeat);
}

struct thunk_search {
	struct variants variants;
	/* From the name of each function that holds a site, less its "_Z", to that function. */
	struct table holders;
};

static bool holds_a_site(const struct variants *variants, const GElf_Sym *symbol)
{
	for (const struct site *site = variants->first; site < variants->end; site++)
		if (site->address - variants->bias - symbol->st_value < symbol->st_size)
			return true;
	return false;
}

static bool leads_to(const struct code *code, uint64_t thunk, const struct symbol *function)
{
	struct instruction transfer;

	return find_transfer(code, thunk, &transfer) &&
	       (transfer.flow == FLOW_JUMP || transfer.flow == FLOW_CALL) &&
	       (transfer.target == function->start ||
		(transfer.is_indirect ? transfer.operand_address != 0
				      : !symtab_find(code->symbols, transfer.target)));
}

/* A thunk's name is "_ZT", its offsets, and then the name of its function, less the "_Z". */
static void check_thunk(void *context, const char *name, const GElf_Sym *symbol)
{
	const struct thunk_search *search = context;
	const char *target = is_thunk(name) ? strpbrk(name + 3, "NZ") : NULL;
	const struct symbol **holder =
		target ? table_find(&search->holders, target, strlen(target)) : NULL;

	if (holder && !leads_to(search->variants.code, symbol->st_value, *holder) &&
	    !holds_a_site(&search->variants, symbol))
		note_add("copy_in_thunk",
			 "The %s has a copy of that function, which DWARF does not describe. Calls "
			 "by way of the thunk are not counted.",
			 demangled(name));
}

void variants_note_unseen_copies(const struct sites *sites, size_t first, struct code *code,
				 uint64_t bias)
{
	const struct site *all = sites->all.items;
	struct thunk_search search = { { code, bias, all + first, all + sites->all.count } };

	for (const struct site *site = search.variants.first; site < search.variants.end; site++) {
		const struct symbol *holder = symtab_find(code->symbols, site->address - bias);

		if (site->kind != SITE_ENTRY && holder && is_mangled(site->function))
			*(const struct symbol **)table_get(&search.holders, site->function + 2,
							   strlen(site->function + 2),
							   sizeof(void *), NULL) = holder;
	}
	if (table_count(&search.holders))
		elf_file_for_each_function(code->file, check_thunk, &search);
	table_clear(&search.holders, NULL);
}
