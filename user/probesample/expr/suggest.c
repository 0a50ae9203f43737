/* Ranks candidate names by their edit distance from a misspelt one. */
#include "probesample/expr/suggest.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/table.h"

#define LONGEST_NAME 100

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t row[LONGEST_NAME + 1];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t diagonal = row[0];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			size_t replaced = diagonal + (a[i - 1] != b[j - 1]);

			diagonal = row[j];
			row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
		}
	}
	return row[b_length];
}

void suggestions_offer(struct suggestions *suggestions, const char *name)
{
	size_t wanted = strlen(suggestions->wanted), length = name ? strlen(name) : 0;
	size_t limit = wanted < 3 ? 1 : 2 + wanted / 10, distance, at;

	if (!length || length > LONGEST_NAME || length > wanted + limit || wanted > length + limit)
		return;
	distance = edit_distance(suggestions->wanted, wanted, name, length);
	if (!distance || distance > limit)
		return;
	for (at = 0; at < suggestions->count && suggestions->best[at].distance <= distance; at++)
		if (!strcmp(suggestions->best[at].name, name))
			return;
	if (at == MAX_SUGGESTIONS)
		return;
	suggestions->count = smaller(suggestions->count + 1, MAX_SUGGESTIONS);
	for (size_t i = suggestions->count - 1; i > at; i--)
		suggestions->best[i] = suggestions->best[i - 1];
	suggestions->best[at].name = intern(name);
	suggestions->best[at].distance = distance;
}

const char *suggestions_text(const struct suggestions *suggestions)
{
	const char *kept;
	char *text = NULL;

	if (!suggestions->count)
		return "";
	for (size_t i = 0; i < suggestions->count; i++)
		xappendf(&text, " or ", "%s%s", i ? "" : " (did you mean ",
			 suggestions->best[i].name);
	xappendf(&text, "", "?)");
	kept = intern(text);
	free(text);
	return kept;
}
