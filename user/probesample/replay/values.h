/* Formats a traced value for output, according to its kind. */
#pragma once

#include "lib/output/report.h"
#include "probesample/recording/recording.h"

struct shown_value {
	enum value_kind kind;
	bool is_unknown;
	uint64_t word;
	/* The name of an enum's value, or NULL. */
	const char *enumerator;
	/* All the hit's words; a string's `word` is an offset into them. The sizes are in bytes. */
	const uint64_t *words;
	size_t size, string_size;
};

/* Adds the value to `parent`. True for a string that filled its buffer, so may be truncated. */
bool value_report(struct report *parent, const char *key, const char *label,
		  const struct shown_value *value);
/* The value as text output shows it, or NULL if it is unknown. The caller frees it. */
char *value_text(const struct shown_value *value);
