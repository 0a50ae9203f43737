/* What FUNCTION asks for, and what has been found so far. Shared by the places that are searched.
 */
#pragma once

#include "lib/symbols/elf_file.h"
#include "probesample/expr/suggest.h"
#include "probesample/sites/sites.h"

struct query {
	const struct site_request *request;

	/* A name or a glob; NULL for file:line. */
	char *pattern;
	bool is_glob;
	/* From name@file and file:line. */
	char *file;
	int line;
	uint64_t offset;

	struct sites *sites;
	struct suggestions near;
	/* Set when there is nothing to probe, for the second search that collects names. */
	bool is_suggesting;
	/* Some DWARF was searched; some symbols were taken from kallsyms, with none. */
	bool had_dwarf, has_plain_symbols;
	/* DWARF that is there could not be read, as a clause; or NULL. */
	char *dwarf_problem;
};

int query_parse(struct query *query, const char *text);
bool query_matches_name(struct query *query, const char *name);
/* Also NAME.isra.0 and the like, but not the pieces that are entered from the function itself. */
bool query_matches_symbol(struct query *query, const char *symbol);
/* It names one of the compiler's copies, and so no other. */
bool query_names_clone(const struct query *query);
/* Beyond MAX_SITES, the site is not kept. */
struct site *query_add_site(struct query *query, enum site_kind kind, const char *name,
			    const char *function, uint64_t address);

bool symbol_is_fragment(const char *symbol);
/* The compiler may have changed how it is called. */
bool symbol_is_clone(const char *symbol);

struct search_target {
	struct elf_file *file;
	bool is_kernel;
	uint64_t bias;
	/* For functions that have no DWARF; may be NULL. */
	const struct btf *btf;
};

int search_file(struct query *query, const struct search_target *target);
