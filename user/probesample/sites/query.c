/* Parses the FUNCTION operand, and matches it against names, including compilers' clones. */
#include "probesample/sites/query.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>

static int parse_line(struct query *query, const char *text, const char *colon)
{
	uint64_t line;

	if (colon == text || parse_number(colon + 1, &line) || !line || line > INT_MAX)
		return error_usage("'%s' is not FILE:LINE", text);
	query->file = xstrndup(text, (size_t)(colon - text));
	query->line = (int)line;
	return 0;
}

static int parse_address(struct query *query, const char *text)
{
	char *end;

	errno = 0;
	query->address = strtoull(text, &end, 16);
	return *end || errno || !query->address
		       ? error_usage("'%s' is not an address, such as 0x401126", text)
		       : 0;
}

int query_parse(struct query *query, const char *text)
{
	const char *colon = strrchr(text, ':'), *suffix = text + strcspn(text, "+@");
	char *end;

	if (colon && isdigit((unsigned char)colon[1]))
		return parse_line(query, text, colon);
	if (!strncmp(text, "0x", 2))
		return parse_address(query, text);
	query->pattern = xstrndup(text, (size_t)(suffix - text));
	query->is_glob = strpbrk(query->pattern, "*?[") != NULL;
	query->near.wanted = query->pattern;
	if (suffix == text || (*suffix && !suffix[1]))
		return error_usage("'%s' is not NAME, NAME+OFFSET, NAME@FILE or FILE:LINE", text);
	if (*suffix == '@')
		query->file = xstrdup(suffix + 1);
	if (*suffix != '+')
		return 0;
	errno = 0;
	query->offset = strtoull(suffix + 1, &end, 0);
	if (!isdigit((unsigned char)suffix[1]) || *end || errno || query->is_glob)
		return error_usage("'%s' is not NAME+OFFSET, such as read+0x10", text);
	return 0;
}

bool query_matches_name(struct query *query, const char *name)
{
	if (!name || !query->pattern)
		return false;
	if (query->is_suggesting)
		suggestions_offer(&query->near, name);
	return query->is_glob ? !fnmatch(query->pattern, name, 0) : !strcmp(query->pattern, name);
}

bool query_names_clone(const struct query *query)
{
	return query->pattern && !query->is_glob && strchr(query->pattern, '.');
}

bool symbol_is_fragment(const char *symbol)
{
	return strstr(symbol, ".cold") || strstr(symbol, ".part.");
}

bool symbol_is_clone(const char *symbol)
{
	static const char *const marks[] = { ".isra",  ".constprop",   ".part.",   ".cold",
					     ".llvm.", ".specialized", ".argprom", ".argelim" };

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (strstr(symbol, marks[i]))
			return true;
	return false;
}

bool query_matches_symbol(struct query *query, const char *symbol)
{
	const char *dot = strchr(symbol, '.');
	bool matches;
	char *stem;

	if (query_names_clone(query))
		return query_matches_name(query, symbol);
	if (!strncmp(symbol, "__pfx_", 6) || !strncmp(symbol, "__cfi_", 6) ||
	    symbol_is_fragment(symbol))
		return false;
	if (query_matches_name(query, symbol))
		return true;
	if (!dot || query->offset)
		return false;
	stem = xstrndup(symbol, (size_t)(dot - symbol));
	matches = query_matches_name(query, stem);
	free(stem);
	return matches;
}

struct site *query_add_site(struct query *query, enum site_kind kind, const char *name,
			    const char *function, uint64_t address)
{
	struct site *site;

	if (query->sites->all.count > MAX_SITES)
		query->sites->all.count--;
	site = vector_push(&query->sites->all);
	*site = (struct site){ kind, address, .name = intern(name), .function = intern(function) };
	return site;
}
