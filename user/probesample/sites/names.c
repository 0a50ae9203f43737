/* Splits qualified names into their parts, and matches them from the end. */
#include "probesample/sites/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/symbols/demangle.h"
#include "probesample/sites/type_names.h"

#define GO_SHAPE "go.shape."
#define WILDCARDS "*?["

static bool starts_with(const char *at, const char *end, const char *prefix)
{
	return (size_t)(end - at) >= strlen(prefix) && !memcmp(at, prefix, strlen(prefix));
}

/* The first `separator` outside all brackets, or `end`. */
static const char *find_outside(const char *at, const char *end, const char *separator)
{
	while (at < end && !starts_with(at, end, separator))
		at = strchr("<([{", *at) ? skip_brackets(at, end) : at + 1;
	return at;
}

/* An operator's name can hold any bracket, and that of a conversion a whole type. */
static const char *skip_operator(const char *at, const char *end)
{
	static const char *const bracketed[] = { "()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
						 ">>", "<=", ">=",  "->",  "<",	  ">" };

	if (!starts_with(at, end, "operator") || at + 8 == end || is_identifier_char(at[8]))
		return at;
	for (at += 8; at < end && *at == ' ';)
		at++;
	for (size_t i = 0; i < ARRAY_SIZE(bracketed); i++)
		if (starts_with(at, end, bracketed[i]))
			return at + strlen(bracketed[i]);
	return at < end && is_identifier_char(*at) ? memchr(at, '(', (size_t)(end - at)) ?: end
						   : at;
}

static void add_part(struct name_path *path, struct path_part part)
{
	/* Rust writes generic arguments as a part of their own: twice::<u32>. */
	if (!part.name.size && path->count)
		path->parts[path->count - 1].arguments = part.arguments;
	else if (path->count < MAX_PATH_PARTS)
		path->parts[path->count++] = part;
	else
		path->parts[path->count - 1] = part;
}

/* Appends the parts. `whole`, which may be NULL, gets the parameters. */
static void split(const char *at, const char *end, struct name_path *path,
		  struct parsed_name *whole)
{
	for (const char *next; at < end; at = next < end ? next + 2 : end) {
		struct path_part part = { { at } };
		const char *rest = skip_operator(at, end);

		next = find_outside(rest, end, "::");
		if (at == next || starts_with(at, end, ANONYMOUS_NAMESPACE))
			continue;
		while (rest < next && (rest == at ? *rest != '<' : !strchr("<([", *rest)))
			rest = strchr("([{", *rest) ? skip_brackets(rest, next) : rest + 1;
		part.name.size = (size_t)(rest - at);
		for (const char *after; rest < next; rest = after) {
			after = strchr("<([", *rest) ? skip_brackets(rest, next) : rest + 1;
			if (*rest == '<')
				part.arguments = (struct span){ rest, (size_t)(after - rest) };
			if (*rest == '[' && !starts_with(rest, next, "[abi:"))
				part.name.size = (size_t)(after - at);
			if (*rest != '(' || next != end || !whole)
				continue;
			whole->parameters = (struct span){ rest, (size_t)(after - rest) };
			whole->qualifiers = (struct span){ after, (size_t)(end - after) };
		}
		add_part(path, part);
	}
}

/* Rust has <Type as Trait>::f, <Type>::f, and module::<impl Trait for Type>::f. */
static void parse(const char *text, struct parsed_name *name)
{
	const char *end = text + strlen(text), *impl = find_outside(text, end, "::<impl ");
	const char *open = impl < end ? impl + 2 : text, *close, *middle;

	name->path.count = name->trait_path.count = 0;
	name->parameters = name->qualifiers = (struct span){ 0 };
	close = *open == '<' ? skip_brackets(open, end) - 1 : open;
	if (close == open || *close != '>') {
		split(text, end, &name->path, name);
		return;
	}
	open += impl < end ? strlen("<impl ") : 1;
	middle = find_outside(open, close, impl < end ? " for " : " as ");
	split(open, middle, impl < end && middle < close ? &name->trait_path : &name->path, NULL);
	if (middle < close)
		split(middle + (impl < end ? strlen(" for ") : strlen(" as ")), close,
		      impl < end ? &name->path : &name->trait_path, NULL);
	split(close + 1, end, &name->path, name);
	if (name->trait_path.count)
		split(close + 1, end, &name->trait_path, NULL);
}

static bool equals_but_for_spaces(struct span a, struct span b)
{
	for (size_t i = 0, j = 0;; i++, j++) {
		while (i < a.size && a.start[i] == ' ')
			i++;
		while (j < b.size && b.start[j] == ' ')
			j++;
		if (i == a.size || j == b.size || a.start[i] != b.start[j])
			return i == a.size && j == b.size;
	}
}

static bool has_same_types(struct span a, struct span b)
{
	char *first = type_names_reduced(a.start, a.size),
	     *second = type_names_reduced(b.start, b.size);
	bool are_equal = !strcmp(first, second);

	free(first);
	free(second);
	return are_equal;
}

static enum name_match match_parts(const struct name_path *wanted, const struct name_path *path)
{
	if (!wanted->count || wanted->count > path->count)
		return NAME_DIFFERS;
	for (size_t i = 1; i <= wanted->count; i++) {
		const struct path_part *a = &wanted->parts[wanted->count - i],
				       *b = &path->parts[path->count - i];

		if (!equals_but_for_spaces(a->name, b->name) ||
		    (a->arguments.size && !has_same_types(a->arguments, b->arguments)))
			return NAME_DIFFERS;
	}
	return wanted->count == path->count ? NAME_IS_WHOLE : NAME_IS_SUFFIX;
}

static enum name_match match_literally(const struct name_pattern *pattern,
				       const struct parsed_name *name)
{
	const struct parsed_name *wanted = &pattern->parsed;
	enum name_match by_type = match_parts(&wanted->path, &name->path), by_trait, match;

	if (wanted->trait_path.count) {
		by_trait = match_parts(&wanted->trait_path, &name->trait_path);
		match = by_type < by_trait ? by_type : by_trait;
	} else {
		by_trait = match_parts(&wanted->path, &name->trait_path);
		match = by_type > by_trait ? by_type : by_trait;
	}
	if (match != NAME_IS_WHOLE && text_starts_with(pattern->text, "::"))
		return NAME_DIFFERS;
	if (!match || !wanted->parameters.size)
		return match;
	if (equals_but_for_spaces(wanted->qualifiers, name->qualifiers)) {
		if (equals_but_for_spaces(wanted->parameters, name->parameters))
			return match + 1;
	} else if (wanted->qualifiers.size) {
		return NAME_HAS_OTHER_PARAMETERS;
	}
	return has_same_types(wanted->parameters, name->parameters) ? match
								    : NAME_HAS_OTHER_PARAMETERS;
}

/* The last `count` parts, or all if there are fewer, without their arguments. */
static char *join(const struct name_path *path, size_t count)
{
	size_t first = count < path->count ? path->count - count : 0, size = 1;
	char *text, *next;

	for (size_t i = first; i < path->count; i++)
		size += path->parts[i].name.size + 2;
	next = text = xcalloc(size, 1);
	for (size_t i = first; i < path->count; i++)
		next = mempcpy(stpcpy(next, i > first ? "::" : ""), path->parts[i].name.start,
			       path->parts[i].name.size);
	return text;
}

static bool path_fits_glob(const struct name_pattern *pattern, const struct name_path *path)
{
	const size_t counts[] = { path->count, pattern->parsed.path.count };
	bool fits = false;

	for (size_t i = 0; i < ARRAY_SIZE(counts) && path->count && !fits; i++) {
		char *text = join(path, counts[i]);

		fits = !fnmatch(pattern->text, text, 0);
		free(text);
	}
	return fits;
}

enum name_match name_match_plain(const struct name_pattern *pattern, const char *name)
{
	if (!strcmp(pattern->text + (text_starts_with(pattern->text, "::") ? 2 : 0), name))
		return NAME_IS_WHOLE;
	return pattern->is_glob && !fnmatch(pattern->text, name, 0) ? NAME_FITS_GLOB : NAME_DIFFERS;
}

enum name_match name_match_path(const struct name_pattern *pattern, const char *name)
{
	enum name_match match, plain = name_match_plain(pattern, name);
	struct parsed_name parsed;

	parse(name, &parsed);
	match = match_literally(pattern, &parsed);
	if (match < plain)
		return plain;
	if (!match && pattern->is_glob &&
	    (path_fits_glob(pattern, &parsed.path) || path_fits_glob(pattern, &parsed.trait_path)))
		return NAME_FITS_GLOB;
	return match;
}

/* Makes main.(*List[...]).Push into main.List.Push. The linker escapes a package's last dots. */
static char *simplify_go(const char *name, bool keeps_brackets)
{
	const char *end = name + strlen(name);
	char *simple = xstrdup(name), *next = simple;

	while (name < end) {
		if (*name == '[' && !keeps_brackets)
			name = skip_brackets(name, end);
		else if (*name == '(' || *name == ')')
			name += name[1] == '*' && *name == '(' && name[2] != ')' ? 2 : 1;
		else if (text_starts_with(name, "%2e") && (name += 3))
			*next++ = '.';
		else if (!strcmp(name, ".abi0"))
			break;
		else
			*next++ = *name++;
	}
	*next = '\0';
	return simple;
}

/* The end of `name` that has as many dots and slashes as `model`. */
static const char *go_suffix_like(const char *model, const char *name)
{
	const char *at = name + strlen(name);
	size_t separators = 0;

	for (; *model; model++)
		separators += *model == '.' || *model == '/';
	while (at > name && !((at[-1] == '.' || at[-1] == '/') && !separators--))
		at--;
	return at;
}

/* Whether the type arguments in the first brackets of `typed` can be those of `name`. */
static bool has_go_shape(const char *typed, const char *name)
{
	const char *end;

	typed = strchr(typed, '[');
	name = strchr(name, '[');
	if (!typed || !name || text_starts_with(typed, "[...]") || text_starts_with(name, "[...]"))
		return !typed || name;
	for (end = skip_brackets(typed, typed + strlen(typed)); typed < end; typed++, name++) {
		if (text_starts_with(name, GO_SHAPE) && !text_starts_with(typed, GO_SHAPE))
			name += strlen(GO_SHAPE);
		/* Go 1.18 and 1.19 number the shapes. */
		if (*name == '_' && isdigit((unsigned char)name[1]) && *typed != '_')
			name += 1 + strspn(name + 1, "0123456789");
		if (*name != *typed)
			return false;
	}
	return true;
}

bool name_is_of_go_instance(const char *name)
{
	return strchr(name, '[') && !strstr(name, GO_SHAPE) && !strstr(name, "[...]");
}

enum name_match name_match_go(const struct name_pattern *pattern, const char *name)
{
	char *simple = simplify_go(name, false);
	const char *suffix = go_suffix_like(pattern->go_name, simple);
	enum name_match match = NAME_DIFFERS;

	if (!strcmp(pattern->go_name, suffix) && has_go_shape(pattern->text, name))
		match = suffix == simple ? NAME_IS_WHOLE : NAME_IS_SUFFIX;
	else if (pattern->is_glob && (!fnmatch(pattern->go_glob, simple, 0) ||
				      !fnmatch(pattern->go_glob, basename(simple), 0) ||
				      !fnmatch(pattern->go_glob, suffix, 0)))
		match = NAME_FITS_GLOB;
	free(simple);
	return match;
}

char *name_suffix_like(const struct name_pattern *pattern, const char *name)
{
	struct parsed_name parsed;

	if (!strstr(name, "::"))
		return xstrdup(go_suffix_like(pattern->text, name));
	parse(name, &parsed);
	return join(&parsed.path, pattern->parsed.path.count);
}

/* Mangling abbreviates parts of std, and Rust's primitive types, and spells out no operator. */
static void find_identifier(struct name_pattern *pattern)
{
	static const char *const unspelt[] = { "std",	 "basic_*", "allocator", "*stream",
					       "string", "[fiu]*",  "bool",	 "char",
					       "str",	 NULL };
	const struct name_path *path = &pattern->parsed.path;

	for (size_t i = path->count; i-- && !pattern->identifier;) {
		struct span name = path->parts[i].name;
		size_t skipped = name.size && *name.start == '~', length = skipped;
		bool is_last = i + 1 == path->count;
		char *text;

		while (length < name.size && isascii(name.start[length]) &&
		       is_identifier_char(name.start[length]))
			length++;
		if (length != name.size || length == skipped)
			continue;
		text = xstrndup(name.start + skipped, length - skipped);
		if (is_last ? text_starts_with(text, "basic_") || !strcmp(text, "allocator")
			    : text_matches_any(text, unspelt)) {
			free(text);
			continue;
		}
		pattern->identifier = text;
		pattern->ends_with_identifier = is_last;
	}
}

void name_pattern_init(struct name_pattern *pattern, const char *text)
{
	const char *wildcard, *parameters;

	*pattern = (struct name_pattern){ xstrdup(text) };
	parse(pattern->text, &pattern->parsed);
	pattern->go_name = simplify_go(text, false);
	pattern->go_glob = simplify_go(text, true);
	parameters = pattern->parsed.parameters.start;
	wildcard = strpbrk(pattern->text, WILDCARDS);
	/* The star of a Go receiver, or of a parameter, is a pointer's. */
	if (strstr(text, ".(") || *text == '(')
		pattern->is_glob = strpbrk(pattern->go_glob, WILDCARDS) != NULL;
	else
		pattern->is_glob = wildcard && (!parameters || wildcard < parameters);
	find_identifier(pattern);
}

void name_pattern_free(struct name_pattern *pattern)
{
	free(pattern->text);
	free(pattern->identifier);
	free(pattern->go_name);
	free(pattern->go_glob);
}
