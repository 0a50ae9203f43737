/* The parsed FUNCTION operand and the search's results so far, for kernel and user searches. */
#pragma once

#include "lib/symbols/elf_file.h"
#include "probesample/dwarf/lines.h"
#include "probesample/expr/suggest.h"
#include "probesample/sites/sites.h"

struct query {
	const struct site_request *request;

	/* A name or a glob. Its `text` is NULL for file:line, and for an address. */
	struct name_pattern pattern;
	/* From name@file and file:line. */
	char *file;
	int line;
	/* From name+offset, and from an address by itself. */
	uint64_t offset, address;
	/* For these two, only `sites->function` says what is wanted. */
	bool is_usdt, is_tracepoint;

	struct sites *sites;
	/* How many sites have been added. */
	size_t found;
	/* The signatures that differ from the pattern only in their parameters. */
	struct table overloads;
	struct suggestions near;
	struct nearest_lines nearest;
	/* Set for the second search, which collects similar names after the first found no site. */
	bool is_suggesting;
	/* Whether any DWARF or pclntab was searched, and any site came from kallsyms alone. */
	bool had_dwarf, has_plain_symbols;
	struct debug_info *first_info;
	/* Why existing DWARF could not be read, as a clause for a message; or NULL. */
	char *dwarf_problem;
};

int query_parse(struct query *query, const char *text);
void query_free(struct query *query);

/* `name` may be NULL. */
enum name_match query_match_go(struct query *query, const char *name, bool is_wrapper);
enum name_match query_match_die(struct query *query, Dwarf_Die *function);
/* Also matches clones such as NAME.isra.0, but not fragments or __pfx_ and __cfi_ padding. */
enum name_match query_match_symbol(struct query *query, const char *symbol);

/* Whether the user named a clone or fragment in full, as in NAME.isra.0. Only that one matches. */
bool query_names_clone(const struct query *query);
/* Past MAX_SITES, each new site replaces the last, and sites_find() then fails. */
struct site *query_add_site(struct query *query, enum site_kind kind, enum name_match match,
			    const char *name, const char *function, uint64_t address);

/* A .cold or .part piece, which calls reach through the function's own entry. */
bool symbol_is_fragment(const char *symbol);
/* A compiler-made copy, such as NAME.constprop.0, whose parameters may differ from NAME's. */
bool symbol_is_clone(const char *symbol);

struct search_target {
	struct elf_file *file;
	bool is_kernel;
	uint64_t bias;
	/* For functions that have no DWARF; may be NULL. */
	const struct btf *btf;
};

int search_file(struct query *query, const struct search_target *target);
