/* A symbol table that maps address ranges to names. An address between two ranges has no name. */
#pragma once

#include <stdint.h>

#include "lib/base/vector.h"

struct symbol {
	uint64_t start;
	/* If this is 0, symtab_finish() extends the symbol to the start of the next one. */
	uint32_t size;
	uint32_t name_at;
	/* Of several names for one address, the lowest rank is kept. */
	uint32_t rank;
};

struct symtab {
	VECTOR(struct symbol) symbols;
	char *names;
	size_t names_size, names_capacity;
};

/* A NULL name adds no symbol, but marks where the preceding symbol must end. */
void symtab_add(struct symtab *symtab, uint64_t start, uint64_t size, const char *name,
		unsigned int rank);
/* Sorts the table and fills in missing sizes, which extend no further than `end`. */
void symtab_finish(struct symtab *symtab, uint64_t end);
const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address);
void symtab_free(struct symtab *symtab);

static inline const char *symtab_name(const struct symtab *symtab, const struct symbol *symbol)
{
	return symtab->names + symbol->name_at;
}
