/* Converts between types and their names in C. */
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/table.h"
#include "lib/base/text.h"
#include "probesample/expr/type.h"

#define DEEPEST_DECLARATOR 16

/* As u32, __s16 and uint8_t. */
static const struct type *sized_integer(const char *name)
{
	static const char *const forms[] = { "u%u",	 "s%u",	    "__u%u", "__s%u",
					     "uint%u_t", "int%u_t", "__be%u" };
	char text[16];

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		for (unsigned int bits = 8; bits <= 64; bits *= 2) {
			const char *hole = strchr(forms[i], '%');

			snprintf(text, sizeof(text), "%.*s%u%s", (int)(hole - forms[i]), forms[i],
				 bits, hole + 2);
			if (!strcmp(text, name))
				return type_alias(type_integer(bits / 8, i % 2), intern(name));
		}
	}
	return NULL;
}

/* As "unsigned long long int". */
static const struct type *integer_of_words(const char *name)
{
	static const char *const words[] = { "signed", "unsigned", "char", "short",
					     "int",    "long",	   NULL };
	char *copy = xstrdup(name), *rest = copy, *word;
	bool is_known = true;
	uint64_t size;

	while ((word = strsep(&rest, " ")))
		is_known &= text_matches_any(word, words);
	free(copy);
	size = strstr(name, "char") ? 1 : strstr(name, "short") ? 2 : strstr(name, "long") ? 8 : 4;
	return is_known ? type_alias(type_integer(size, !strstr(name, "unsigned")), intern(name))
			: NULL;
}

const struct type *type_builtin(const char *name)
{
	static const struct type others[] = {
		{ TYPE_FLOAT, "float", 4 },	      { TYPE_FLOAT, "double", 8 },
		{ TYPE_INTEGER, "size_t", 8 },	      { TYPE_INTEGER, "uintptr_t", 8 },
		{ TYPE_INTEGER, "ssize_t", 8, true }, { TYPE_INTEGER, "intptr_t", 8, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (!strcmp(name, others[i].name))
			return &others[i];
	if (!strcmp(name, "void"))
		return &type_other;
	return strcmp(name, "char") != 0 ? integer_of_words(name) ?: sized_integer(name)
					 : type_char();
}

static char *base_text(const struct type *type)
{
	const char *tag = type->kind == TYPE_ENUM ? "enum" : type->is_union ? "union" : "struct";

	if (type->alias || (type->kind != TYPE_ENUM && type->kind != TYPE_STRUCT))
		return xstrdup(type->alias ?: type->name ?: "void");
	return xasprintf("%s %s", tag, type->name ?: "{...}");
}

const char *type_text(const struct type *type)
{
	char *suffix = xstrdup(""), *text;

	for (int i = 0; i < DEEPEST_DECLARATOR && !type->name && type_expanded(type)->target; i++) {
		char *inner = suffix;

		if (type->kind == TYPE_POINTER)
			suffix = xasprintf("%c%s", type->is_reference ? '&' : '*', inner);
		else
			suffix = xasprintf(*inner == '*' ? "(%s)[%.0" PRIu64 "]"
							 : "%s[%.0" PRIu64 "]",
					   inner, type->element_count);
		free(inner);
		type = type->target;
	}
	text = base_text(type);
	if (*suffix)
		xappendf(&text, " ", "%s", suffix);
	free(suffix);
	return intern_and_free(text);
}
