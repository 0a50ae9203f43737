/* Text helpers. Names from the traced system are arbitrary bytes: escape them before output. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns valid UTF-8, with each invalid byte escaped as \xNN. The caller frees it. */
char *text_as_utf8(const char *bytes);
/* Like text_as_utf8(), but also escapes the control characters that a terminal acts on. */
char *text_for_terminal(const char *bytes);
/* The number of characters in valid UTF-8. */
size_t text_width(const char *text);
bool text_starts_with(const char *text, const char *prefix);
/* Whether `text` matches any fnmatch() pattern in the NULL-terminated `patterns`. */
bool text_matches_any(const char *text, const char *const *patterns);

struct duration_text {
	char text[24];
};

/* Three significant digits and a unit, such as 4.98ms. */
struct duration_text text_duration(uint64_t ns);
