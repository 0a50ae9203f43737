/* Warnings and remarks about the run, which every report lists under `notes`. */
#pragma once

#include <stddef.h>

#include "lib/base/error.h"

struct note {
	const char *kind, *message;
};

/*
 * Adds a note, unless it is a duplicate. After 100 of one kind, a last note says there were more.
 */
void note_add(const char *kind, const char *format, ...) PRINTF_LIKE(2);
/* Like note_add(), but also prints the note to stderr at once. */
void note_warn(const char *kind, const char *format, ...) PRINTF_LIKE(2);
/* Returns notes in the order they were added, and NULL past the last. */
const struct note *note_at(size_t index);
