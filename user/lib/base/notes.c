/* Stores the run's notes, without duplicates and with a limit for each kind. */
#include "lib/base/notes.h"

#include "lib/base/table.h"
#include "lib/base/vector.h"

#define MAX_NOTES_PER_KIND 100

static VECTOR(struct note) notes;

/* Takes ownership of `text`. */
static void store_note(const char *kind, char *text, bool warns)
{
	bool is_known = false;
	size_t of_kind = 0;

	kind = intern(kind);
	vector_for_each(note, &notes) {
		of_kind += note->kind == kind;
		is_known |= note->kind == kind && !strcmp(note->message, text);
	}
	if (!is_known && of_kind <= MAX_NOTES_PER_KIND) {
		const char *message = of_kind < MAX_NOTES_PER_KIND
					      ? intern(text)
					      : "further notes of this kind are left out";

		*vector_push(&notes) = (struct note){ kind, message };
		if (warns)
			log_note("%s", message);
	}
	free(text);
}

void note_add(const char *kind, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	store_note(kind, xvasprintf(format, arguments), false);
	va_end(arguments);
}

void note_warn(const char *kind, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	store_note(kind, xvasprintf(format, arguments), true);
	va_end(arguments);
}

void note_withdraw(const char *kind)
{
	vector_for_each(note, &notes)
		note->is_withdrawn |= !strcmp(note->kind, kind);
}

const struct note *note_at(size_t index)
{
	return index < notes.count ? &notes.items[index] : NULL;
}
