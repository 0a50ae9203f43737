/* Warnings and remarks about the run, which every report lists under `notes`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "lib/base/error.h"

struct note {
	const char *kind, *message;
	bool is_withdrawn;
};

/*
 * Adds a note, unless it is a duplicate. After 100 of one kind, a last note says there were more.
 */
void note_add(const char *kind, const char *format, ...) PRINTF_LIKE(2);
/* Like note_add(), but also prints the note to stderr at once. */
void note_warn(const char *kind, const char *format, ...) PRINTF_LIKE(2);
/* Later reports leave out the notes of this kind, which have stopped being true. */
void note_withdraw(const char *kind);
/* Returns notes in the order they were added, and NULL past the last. */
const struct note *note_at(size_t index);
