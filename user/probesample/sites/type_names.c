/* Drops namespaces and default arguments from types, and puts their qualifiers in one order. */
#include "probesample/sites/type_names.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/symbols/demangle.h"

#define DEEPEST_NESTING 64

enum modifier {
	IS_CONST = 1,
	IS_UNSIGNED = 2,
};

struct reduction {
	char *text, *next;
	/* Those of the type being read, at each level of brackets. */
	unsigned int modifiers[DEEPEST_NESTING];
	size_t depth;
};

/* No replacement is longer than its word. */
static const struct {
	const char *word, *replacement;
	unsigned int modifiers;
} words[] = {
	{ "const", "", IS_CONST },
	{ "unsigned", "", IS_UNSIGNED },
	{ "int", "" },
	{ "struct", "" },
	{ "class", "" },
	{ "size_t", "long", IS_UNSIGNED },
	{ "ssize_t", "long" },
	{ "uint64_t", "long", IS_UNSIGNED },
	{ "int64_t", "long" },
	{ "uint32_t", "", IS_UNSIGNED },
	{ "int32_t", "" },
	{ "uint16_t", "short", IS_UNSIGNED },
	{ "int16_t", "short" },
	{ "uint8_t", "char", IS_UNSIGNED },
};

const char *skip_brackets(const char *at, const char *end)
{
	static const char pairs[] = "<>()[]{}";
	const char *pair = strchr(pairs, *at);
	size_t depth = 0, parentheses = 0;

	for (; at < end; at++) {
		/* Between angle brackets, these do not count: (a > b), and fn() -> T. */
		if (*pair == '<' && (*at == '(' || (*at == ')' && parentheses)))
			parentheses += *at == '(' ? 1 : SIZE_MAX;
		else if (*at == pair[0] && !parentheses)
			depth++;
		else if (*at == pair[1] && !parentheses && (*at != '>' || at[-1] != '-') &&
			 !--depth)
			return at + 1;
	}
	return end;
}

static void end_type(struct reduction *reduction)
{
	unsigned int *modifiers = &reduction->modifiers[reduction->depth % DEEPEST_NESTING];

	if (*modifiers)
		*reduction->next++ = (char)('0' + *modifiers);
	*modifiers = 0;
}

static void put_word(struct reduction *reduction, const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcmp(word, words[i].word)) {
			reduction->modifiers[reduction->depth % DEEPEST_NESTING] |=
				words[i].modifiers;
			word = words[i].replacement;
		}
	}
	reduction->next = stpcpy(reduction->next, word);
}

/* Reads the word at `at`, and returns where to go on. */
static const char *take_word(struct reduction *reduction, const char *at, const char *end)
{
	static const char *const defaults[] = { "allocator", "char_traits", "default_delete",
						"less",	     "hash",	    "equal_to",
						"Global",    NULL };
	const char *after = at;
	char *word;

	while (after < end && is_identifier_char(*after))
		after++;
	if (after + 1 < end && *after == ':')
		return after + 2;
	word = xstrndup(at, (size_t)(after - at));
	if (text_matches_any(word, defaults) && reduction->next > reduction->text &&
	    reduction->next[-1] == ',') {
		reduction->next--;
		after = after < end && *after == '<' ? skip_brackets(after, end) : after;
	} else if (text_starts_with(word, "basic_") && end - after > 5 &&
		   !memcmp(after, "<char", 5) && strchr(",>", after[5])) {
		put_word(reduction, word + strlen("basic_"));
		after = skip_brackets(after, end);
	} else {
		put_word(reduction, word);
	}
	free(word);
	return after;
}

char *type_names_reduced(const char *text, size_t size)
{
	static const char anonymous[] = ANONYMOUS_NAMESPACE "::";
	const char *end = size ? text + size : text;
	struct reduction reduction = { 0 };

	/* Since "int" leaves nothing behind, an empty list must leave something. */
	if (size == strlen("()"))
		return xstrdup("(void)");
	reduction.next = reduction.text = xcalloc(size + 1, 1);
	while (text < end) {
		if (is_identifier_char(*text)) {
			text = take_word(&reduction, text, end);
			continue;
		}
		if ((size_t)(end - text) > strlen(anonymous) && text_starts_with(text, anonymous)) {
			text += strlen(anonymous);
			continue;
		}
		if (strchr(",*&>)", *text))
			end_type(&reduction);
		reduction.depth += strchr("<(", *text) ? 1 : strchr(">)", *text) ? SIZE_MAX : 0;
		if (*text != ' ' && *text != ':')
			*reduction.next++ = *text;
		text++;
	}
	*reduction.next = '\0';
	return reduction.text;
}
