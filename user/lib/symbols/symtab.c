/* Keeps symbols in a sorted array with a shared string buffer, for binary search. */
#include "lib/symbols/symtab.h"

#define NO_NAME UINT32_MAX

static uint32_t store_name(struct symtab *symtab, const char *name)
{
	size_t size = strlen(name) + 1, at = symtab->names_size;

	if (at + size >= NO_NAME)
		return NO_NAME;
	if (at + size > symtab->names_capacity) {
		symtab->names_capacity = 2 * (at + size);
		symtab->names = xreallocarray(symtab->names, symtab->names_capacity, 1);
	}
	memcpy(symtab->names + at, name, size);
	symtab->names_size += size;
	return (uint32_t)at;
}

static uint32_t clamp_size(uint64_t size)
{
	return size > UINT32_MAX ? UINT32_MAX : (uint32_t)size;
}

void symtab_add(struct symtab *symtab, uint64_t start, uint64_t size, const char *name,
		unsigned int rank)
{
	*vector_push(&symtab->symbols) = (struct symbol){
		.start = start,
		.size = clamp_size(size),
		.name_at = name ? store_name(symtab, name) : NO_NAME,
		.rank = name ? rank : UINT32_MAX,
	};
}

static int by_address_then_rank(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return COMPARE(a->start, b->start)
		       ?: COMPARE(a->rank, b->rank) ?: COMPARE(a->name_at, b->name_at);
}

/* The kernel lists its symbols by address, so only the aliases of each address are to be sorted. */
static void sort_symbols(struct symtab *symtab)
{
	struct symbol *symbols = symtab->symbols.items;
	size_t count = symtab->symbols.count, next;

	for (size_t i = 1; i < count; i++) {
		if (symbols[i].start < symbols[i - 1].start) {
			vector_sort(&symtab->symbols, by_address_then_rank);
			return;
		}
	}
	for (size_t i = 0; i < count; i = next) {
		for (next = i + 1; next < count && symbols[next].start == symbols[i].start;)
			next++;
		if (next - i > 1)
			qsort(symbols + i, next - i, sizeof(*symbols), by_address_then_rank);
	}
}

void symtab_finish(struct symtab *symtab, uint64_t end)
{
	struct symbol *symbols = symtab->symbols.items;
	size_t count = symtab->symbols.count, kept = 0, next;

	sort_symbols(symtab);
	for (size_t i = 0; i < count; i = next) {
		struct symbol symbol = symbols[i];
		uint64_t limit = end;

		for (next = i + 1; next < count && symbols[next].start == symbol.start;)
			next++;
		if (next < count && symbols[next].start < limit)
			limit = symbols[next].start;
		if (!symbol.size && limit > symbol.start)
			symbol.size = clamp_size(limit - symbol.start);
		if (symbol.name_at != NO_NAME)
			symbols[kept++] = symbol;
	}
	symtab->symbols.count = kept;
}

const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address)
{
	const struct symbol *symbols = symtab->symbols.items;
	size_t low = 0, high = symtab->symbols.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || address - symbols[low - 1].start >= symbols[low - 1].size)
		return NULL;
	return &symbols[low - 1];
}

void symtab_free(struct symtab *symtab)
{
	vector_free(&symtab->symbols);
	free(symtab->names);
	*symtab = (struct symtab){ 0 };
}
