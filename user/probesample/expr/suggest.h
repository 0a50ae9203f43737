/* "Did you mean" suggestions for a misspelt name. */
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
/* Returns " (did you mean a or b?)", or "". The string must not be freed. */
const char *suggestions_text(const struct suggestions *suggestions);
