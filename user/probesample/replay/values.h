/* Formats a traced value for output. */
#pragma once

#include "lib/output/report.h"
#include "probesample/recording/contents.h"

struct shown_value {
	struct value_format format;
	bool is_unknown;
	uint64_t word;
	/* The name of an enum's value, a symbol, a cgroup or a probe; or NULL. */
	const char *name;
	/* All the hit's words; a string's `word` is an offset into them. The sizes are in bytes. */
	const uint64_t *words;
	size_t size, string_size;
};

struct shown_value value_in_sample(const struct contents *contents, const struct sample *sample,
				   size_t index);
/* Such a string is unknown too. */
bool value_is_null_string(const struct shown_value *value);
/* Adds the value to `parent`. True for one that filled its buffer, so may be truncated. */
bool value_report(struct report *parent, const char *key, const char *label,
		  const struct shown_value *value);
/* For a value that has a buffer: its text, or NULL if it is unknown. The caller frees it. */
char *value_string(const struct shown_value *value, bool *may_be_cut);
