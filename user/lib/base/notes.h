/* What the user should know about this run. Every report carries these as `notes`. */
#pragma once

#include <stddef.h>

#include "lib/base/error.h"

struct note {
	const char *kind, *message;
};

/* A repeated message is kept once. Past 100 of a kind, the last says that there were more. */
void note_add(const char *kind, const char *format, ...) PRINTF_LIKE(2);
/* The same, and on standard error at once: for what should not wait for the report. */
void note_warn(const char *kind, const char *format, ...) PRINTF_LIKE(2);
/* In the order in which they were added; NULL past the last. */
const struct note *note_at(size_t index);
