/* Converts a recording's metadata to and from JSON. Parsed strings are interned in `texts`. */
#pragma once

#include <jansson.h>

#include "lib/base/notes.h"
#include "lib/base/table.h"
#include "lib/symbols/kernel_identity.h"
#include "probesample/recording/recording.h"

json_t *description_to_json(const struct recording_description *description);
json_t *site_to_json(const struct recorded_site *site, size_t argument_count);
json_t *function_to_json(const struct recorded_function *function);
json_t *counts_to_json(const struct recording_counts *counts);
json_t *note_to_json(const struct note *note);
struct note note_from_json(const json_t *json, struct table *texts);
json_t *kernel_to_json(const struct kernel_identity *kernel);

/* Returns 0 if the description has no version. */
uint64_t version_from_json(const json_t *description);
/* False if the description is damaged. */
bool description_from_json(const json_t *json, struct table *texts,
			   struct recording_description *description);
struct recorded_site site_from_json(const json_t *json, struct table *texts,
				    const struct recording_description *description);
struct recorded_function function_from_json(const json_t *json, struct table *texts);
struct recording_counts counts_from_json(const json_t *json);
struct kernel_identity kernel_from_json(const json_t *json, struct table *texts);
