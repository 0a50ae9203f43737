/* Lists of types as text: a function's parameters, or a template's arguments. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>

static inline bool is_identifier_char(char c)
{
	return isalnum((unsigned char)c) || c == '_' || (c & 0x80);
}

/* From an opening bracket of any kind to just past its partner, or to `end`. */
const char *skip_brackets(const char *at, const char *end);
/*
 * A form that is the same however a programmer or the demangler spells the types, as for
 * `const std::string &` and `std::basic_string<char, ...> const&`. The caller frees it.
 */
char *type_names_reduced(const char *text, size_t size);
