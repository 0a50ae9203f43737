/* Parses the FUNCTION operand, and matches it against names, including compilers' clones. */
#include "probesample/sites/query.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>

#include "lib/base/text.h"
#include "lib/symbols/demangle.h"
#include "probesample/dwarf/qualified_names.h"
#include "probesample/sites/tracepoints.h"
#include "probesample/sites/usdt.h"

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

/* Where +OFFSET or @FILE starts, or else the end. In C++ and Rust, a name can have a plus. */
static const char *find_suffix(const char *text)
{
	const char *plus = strrchr(text, '+'), *at = strchrnul(text, '@');

	if (!plus || plus > at)
		return at;
	return isdigit((unsigned char)plus[1]) || !(strstr(text, "operator") || strchr(plus, '>'))
		       ? plus
		       : at;
}

int query_parse(struct query *query, const char *text)
{
	const char *colon = strrchr(text, ':'), *suffix = find_suffix(text);
	char *end;

	query->is_usdt = text_starts_with(text, USDT_PREFIX) && text[strlen(USDT_PREFIX)] != ':';
	query->is_tracepoint = operand_is_tracepoint(text);
	if (query->is_usdt || query->is_tracepoint)
		return 0;
	if (colon && isdigit((unsigned char)colon[1]))
		return parse_line(query, text, colon);
	if (!strncmp(text, "0x", 2))
		return parse_address(query, text);
	name_pattern_init(&query->pattern,
			  intern_and_free(xstrndup(text, (size_t)(suffix - text))));
	query->near.wanted = query->pattern.text;
	if (suffix == text || (*suffix && !suffix[1]))
		return error_usage("'%s' is not NAME, NAME+OFFSET, NAME@FILE or FILE:LINE", text);
	if (*suffix == '@')
		query->file = xstrdup(suffix + 1);
	if (*suffix != '+')
		return 0;
	errno = 0;
	query->offset = strtoull(suffix + 1, &end, 0);
	if (!isdigit((unsigned char)suffix[1]) || *end || errno || query->pattern.is_glob)
		return error_usage("'%s' is not NAME+OFFSET, such as read+0x10", text);
	return 0;
}

void query_free(struct query *query)
{
	name_pattern_free(&query->pattern);
	table_clear(&query->overloads, NULL);
	free(query->dwarf_problem);
	free(query->file);
}

static enum name_match judge(struct query *query, const char *name, enum name_match match)
{
	if (query->is_suggesting) {
		char *suffix = name_suffix_like(&query->pattern, name);

		suggestions_offer(&query->near, suffix);
		free(suffix);
	}
	if (match != NAME_HAS_OTHER_PARAMETERS)
		return match;
	table_intern(&query->overloads, name);
	return NAME_DIFFERS;
}

static enum name_match query_match_plain(struct query *query, const char *name)
{
	return name && query->pattern.text
		       ? judge(query, name, name_match_plain(&query->pattern, name))
		       : NAME_DIFFERS;
}

/* For a name in C++ or Rust, mangled or not. */
static enum name_match query_match_path(struct query *query, const char *name)
{
	const struct name_pattern *pattern = &query->pattern;
	enum name_match match, as_mangled = NAME_DIFFERS;
	char buffer[LONGEST_DEMANGLED];

	if (!name || !pattern->text)
		return NAME_DIFFERS;
	if (is_mangled(name)) {
		as_mangled = name_match_plain(pattern, name);
		/* This spares most names the demangler, which is slow. */
		if (!as_mangled && pattern->identifier && !query->is_suggesting &&
		    !strstr(name, pattern->identifier))
			return NAME_DIFFERS;
		if (is_thunk(name) &&
		    !strcmp(demangle(name, buffer, sizeof(buffer)), pattern->text))
			return NAME_IS_WHOLE;
		name = demangle_target(name, pattern->parsed.parameters.size, buffer,
				       sizeof(buffer));
	}
	match = name_match_path(pattern, name);
	return judge(query, name, match > as_mangled ? match : as_mangled);
}

enum name_match query_match_go(struct query *query, const char *name, bool is_wrapper)
{
	enum name_match match;

	if (!name || !query->pattern.text)
		return NAME_DIFFERS;
	match = name_match_go(&query->pattern, name);
	return judge(query, name,
		     match && (is_wrapper || name_is_of_go_instance(name)) ? NAME_IS_OF_WRAPPER
									   : match);
}

static enum name_match match_rust_instance(struct query *query, Dwarf_Die *function)
{
	const struct name_pattern *pattern = &query->pattern;

	return *pattern->text && pattern->text[strlen(pattern->text) - 1] == '>' &&
			       die_language(function) == LANGUAGE_RUST
		       ? query_match_path(query, die_signature(function))
		       : NAME_DIFFERS;
}

enum name_match query_match_die(struct query *query, Dwarf_Die *function)
{
	const char *name = die_text(function, DW_AT_name), *linked = die_linkage_name(function);
	const struct name_pattern *pattern = &query->pattern;
	enum language language;

	if (is_mangled(linked))
		return query_names_clone(query) ? NAME_DIFFERS
		       : query_match_path(query, linked) ?: match_rust_instance(query, function);
	if (pattern->ends_with_identifier && !query->is_suggesting &&
	    !strstr(name ?: "", pattern->identifier) && !strstr(linked ?: "", pattern->identifier))
		return NAME_DIFFERS;
	language = die_language(function);
	if (language == LANGUAGE_GO)
		return query_match_go(query, name, false);
	if (query_names_clone(query))
		return NAME_DIFFERS;
	if (language == LANGUAGE_C || language == LANGUAGE_ASSEMBLY)
		return query_match_plain(query, name) ?: query_match_plain(query, linked);
	return query_match_plain(query, linked ?: die_symbol_name(function))
		       ?: query_match_path(query, pattern->parsed.parameters.size
							  ? die_signature(function)
							  : die_qualified_name(function));
}

bool query_names_clone(const struct query *query)
{
	const char *text = query->pattern.text;

	return text && !query->pattern.is_glob && strchr(text, '.') && !strpbrk(text, ":(<{");
}

/* Rust's legacy mangling writes "::" as "..", which starts no suffix. */
static bool has_suffix(const char *symbol, const char *suffix)
{
	for (const char *at = symbol; (at = strstr(at, suffix)); at++)
		if (at == symbol || at[-1] != '.')
			return true;
	return false;
}

bool symbol_is_fragment(const char *symbol)
{
	return has_suffix(symbol, ".cold") || has_suffix(symbol, ".part.");
}

bool symbol_is_clone(const char *symbol)
{
	static const char *const marks[] = { ".isra",  ".constprop",   ".part.",   ".cold",
					     ".llvm.", ".specialized", ".argprom", ".argelim" };

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (has_suffix(symbol, marks[i]))
			return true;
	return false;
}

enum name_match query_match_symbol(struct query *query, const char *symbol)
{
	const char *dot = strchr(symbol, '.');
	enum name_match match;
	char *stem;

	if (query_names_clone(query))
		return query_match_plain(query, symbol);
	if (!strncmp(symbol, "__pfx_", 6) || !strncmp(symbol, "__cfi_", 6) ||
	    (dot && symbol_is_fragment(symbol)) ||
	    (dot && query->offset && symbol_is_clone(symbol)))
		return NAME_DIFFERS;
	match = is_mangled(symbol) ? query_match_path(query, symbol)
				   : query_match_plain(query, symbol);
	if (match || !dot || query->offset)
		return match;
	stem = xstrndup(symbol, (size_t)(dot - symbol));
	match = query_match_plain(query, stem);
	free(stem);
	return match;
}

struct site *query_add_site(struct query *query, enum site_kind kind, enum name_match match,
			    const char *name, const char *function, uint64_t address)
{
	char buffer[LONGEST_DEMANGLED];
	const char *signature = intern(demangle_target(name, true, buffer, sizeof(buffer)));
	static struct site discarded;
	struct site *site;

	query->found++;
	if (query->request->names_only)
		++*(size_t *)table_get(&query->sites->names, signature, strlen(signature),
				       sizeof(size_t), NULL);
	if (query->sites->all.count > MAX_SITES)
		query->sites->all.count--;
	site = query->request->names_only ? &discarded : vector_push(&query->sites->all);
	*site = (struct site){ kind,
			       address,
			       .name = intern(name),
			       .function = intern(function),
			       .signature = signature,
			       .match = match };
	return site;
}
