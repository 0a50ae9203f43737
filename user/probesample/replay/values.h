/* Shows a traced value by its kind. */
#pragma once

#include "lib/output/report.h"
#include "probesample/recording/recording.h"

struct shown_value {
	enum value_kind kind;
	bool is_unknown;
	uint64_t word;
	/* The name of an enum's value, or NULL. */
	const char *enumerator;
	/* All of the hit's values, among which a string's word points. In bytes. */
	const uint64_t *words;
	size_t size, string_size;
};

/* Returns whether it is a string that filled its room, and so may have been cut. */
bool value_report(struct report *parent, const char *key, const char *label,
		  const struct shown_value *value);
/* As text output spells it, or NULL if it is unknown. The caller frees it. */
char *value_text(const struct shown_value *value);
