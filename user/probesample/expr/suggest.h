/* Picks the names that are nearest to a misspelt one. */
#pragma once

#include <stddef.h>

#define MAX_SUGGESTIONS 4

struct suggestions {
	const char *wanted;
	size_t count;
	struct {
		const char *name;
		size_t distance;
	} best[MAX_SUGGESTIONS];
};

void suggestions_offer(struct suggestions *suggestions, const char *name);
/* " (did you mean a or b?)", or "". It lasts as long as the process. */
const char *suggestions_text(const struct suggestions *suggestions);
