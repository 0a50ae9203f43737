#include "lib/base/notes.h"

#include "lib/base/table.h"
#include "lib/base/vector.h"

#define MOST_OF_A_KIND 100

static VECTOR(struct note) notes;

/* Takes the text over. */
static void keep(const char *kind, char *text, bool warns)
{
	bool is_known = false;
	size_t of_kind = 0;

	kind = intern(kind);
	vector_for_each(note, &notes) {
		of_kind += note->kind == kind;
		is_known |= note->kind == kind && !strcmp(note->message, text);
	}
	if (!is_known && of_kind <= MOST_OF_A_KIND) {
		const char *message = of_kind < MOST_OF_A_KIND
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
	keep(kind, xvasprintf(format, arguments), false);
	va_end(arguments);
}

void note_warn(const char *kind, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	keep(kind, xvasprintf(format, arguments), true);
	va_end(arguments);
}

const struct note *note_at(size_t index)
{
	return index < notes.count ? &notes.items[index] : NULL;
}
