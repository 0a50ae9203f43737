/* The state of a search in one ELF file, which file.c shares with offsets.c. */
#pragma once

#include "probesample/code/code.h"
#include "probesample/sites/query.h"

struct match {
	uint64_t address, size;
	const char *name;
	enum name_match quality;
	/* `is_done`: needs no site from the symbol table, as DWARF gave one or it is a resolver. */
	bool is_done, is_resolver;
};

struct search {
	struct query *query;
	const struct search_target *target;
	struct debug_info *info;
	struct code code;
	/* The symbols that match, by address. */
	struct table matches;
	/* The IFUNC whose implementations are being added. */
	const struct match *resolver;
	size_t implementations;
	enum name_match best_symbol;
	/* A DWARF function matched by name, not merely by being at a matching symbol's address. */
	bool has_name_in_dwarf;
	int err;
};

struct site *search_add_site(struct search *search, enum site_kind kind, enum name_match quality,
			     const char *name, const char *function, uint64_t address);
void search_describe_point(struct search *search, struct site *site, const struct code_point *point,
			   const char *symbol);
void search_describe_without_dwarf(struct search *search, struct site *site, bool is_entry);
/* `kind` is symbol_is_clone() or symbol_is_fragment(). `symbol` may be NULL. */
bool search_has_suffix(const struct search *search, bool (*kind)(const char *symbol),
		       const char *symbol, uint64_t address);

int search_take_offset(struct search *search, const struct match *match);
int search_take_address(struct search *search, uint64_t address);
