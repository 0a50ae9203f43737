/* Drops a variant that calls another, and a variant that is inlined in one that stays. */
#include "probesample/sites/variants.h"

#include "lib/symbols/demangle.h"
#include "probesample/code/got.h"

/* In instructions. */
#define LONGEST_LEAD_IN 32

struct variants {
	struct code *code;
	uint64_t bias;
	/* The entry sites, by address and by their `function`. */
	struct table by_address, by_symbol;
};

static const struct site *find_entry(const struct table *entries, uintptr_t key)
{
	const struct site **site = table_find(entries, &key, sizeof(key));

	return site ? *site : NULL;
}

static void add_entry(struct table *entries, uintptr_t key, const struct site *site)
{
	*(const struct site **)table_get(entries, &key, sizeof(key), sizeof(void *), NULL) = site;
}

static const struct site *entry_reached_by(const struct variants *variants,
					   const struct instruction *transfer)
{
	const struct site *site = find_entry(&variants->by_address, transfer->target);
	uint64_t slot = transfer->is_indirect ? transfer->operand_address : 0;
	struct got_entry entry;

	if (!site && !transfer->is_indirect &&
	    !symtab_find(variants->code->symbols, transfer->target))
		slot = got_slot_of_stub(variants->code, transfer->target);
	if (slot && variants->code->file->fd &&
	    got_entry_at(variants->code->file->elf, slot, &entry))
		site = find_entry(&variants->by_address, entry.symbol.st_value + entry.addend);
	return site;
}

static bool is_in_copy(const struct site *site, uint64_t address)
{
	vector_for_each(range, &site->ranges)
		if (address >= range->start && address < range->end)
			return true;
	return site->kind == SITE_ENTRY;
}

/* Only the first transfer counts: a later one may destroy another object of the same class. */
static bool calls_other_variant(const struct variants *variants, const struct site *site)
{
	uint64_t address = site->address - variants->bias;
	struct instruction instruction = { .flow = FLOW_NEXT };
	const struct site *callee;

	for (int i = 0; i < LONGEST_LEAD_IN && instruction.flow == FLOW_NEXT; i++) {
		if (!code_decode_at(variants->code, address, &instruction))
			return false;
		address += instruction.length;
	}
	if ((instruction.flow != FLOW_CALL && instruction.flow != FLOW_JUMP) ||
	    !is_in_copy(site, instruction.address))
		return false;
	callee = entry_reached_by(variants, &instruction);
	return callee && callee->signature == site->signature && callee->name != site->name;
}

/* Whether a call of `outer` is a call of `inner` too, if they have one signature. */
static bool leads_to(const char *outer, const char *inner)
{
	return is_thunk(outer) || mangled_variant(outer) == '0' ||
	       (mangled_variant(outer) == '1' && mangled_variant(inner) == '2');
}

static bool has_signature(const char *name, const char *signature)
{
	char buffer[LONGEST_DEMANGLED];

	return !strcmp(demangle_target(name, true, buffer, sizeof(buffer)), signature);
}

/* An inlined deleting destructor always gives way to the destructor that it calls. */
static bool is_inlined_in_variant(const struct variants *variants, const struct site *site)
{
	const char *caller = NULL;
	const struct site *holder;

	for (size_t i = 1; i + 1 < site->inline_frames.count; i++) {
		caller = site->inline_frames.items[i].function;
		if (!caller || !has_signature(caller, site->signature) ||
		    !leads_to(caller, site->name))
			return false;
		if (mangled_variant(caller) != '0')
			return true;
	}
	holder = find_entry(&variants->by_symbol, (uintptr_t)site->function);
	return holder && holder->signature == site->signature &&
	       (caller ? is_thunk(holder->name) : leads_to(holder->name, site->name));
}

static bool is_repeat(const struct variants *variants, const struct site *site)
{
	char variant = mangled_variant(site->name);

	if (site->kind == SITE_INLINED && (variant == '0' || is_inlined_in_variant(variants, site)))
		return true;
	return (is_thunk(site->name) || variant == '0' || variant == '1') &&
	       calls_other_variant(variants, site);
}

void variants_drop_repeats(struct sites *sites, size_t first, struct code *code, uint64_t bias)
{
	struct variants variants = { code, bias };
	bool *is_dropped = xcalloc(sites->all.count + 1, sizeof(bool));
	size_t count = first;

	for (size_t i = first; i < sites->all.count; i++) {
		const struct site *site = &sites->all.items[i];

		if (site->kind == SITE_ENTRY) {
			add_entry(&variants.by_address, site->address - bias, site);
			add_entry(&variants.by_symbol, (uintptr_t)site->function, site);
		}
	}
	/* Past the limit, the search has not kept all sites, and must fail. */
	for (size_t i = first; i < sites->all.count && sites->all.count <= MAX_SITES; i++)
		is_dropped[i] = is_mangled(sites->all.items[i].name) &&
				is_repeat(&variants, &sites->all.items[i]);
	for (size_t i = first; i < sites->all.count; i++)
		if (!is_dropped[i])
			sites->all.items[count++] = sites->all.items[i];
	sites->all.count = count;
	table_clear(&variants.by_address, NULL);
	table_clear(&variants.by_symbol, NULL);
	free(is_dropped);
}
