/* Names from the traced system are arbitrary bytes. These make them safe to show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Valid UTF-8, with each stray byte spelt \xNN. The caller frees it. */
char *text_as_utf8(const char *bytes);
/* The same, and so are the characters that a terminal would obey rather than show. */
char *text_for_terminal(const char *bytes);
/* The number of characters in valid UTF-8. */
size_t text_width(const char *text);
bool text_starts_with(const char *text, const char *prefix);
/* Whether one of the shell patterns, which end with NULL, matches. */
bool text_matches_any(const char *text, const char *const *patterns);

struct duration_text {
	char text[24];
};

/* Three significant digits and a unit, such as 4.98ms. */
struct duration_text text_duration(uint64_t ns);
