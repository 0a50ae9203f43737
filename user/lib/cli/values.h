/* Strict parsers for option values. On failure each sets a usage error that quotes the text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/vector.h"

#define MAX_LISTED_IDS 512

int parse_number(const char *text, uint64_t *value);
/* A number of bytes, with an optional suffix K, M or G (powers of 1024). */
int parse_size(const char *text, uint64_t *bytes);
int parse_time(const char *text, bool bare_is_seconds, uint64_t *ns);
/* Appends a comma-separated list of process or thread ids. */
int parse_ids(const char *text, id_list *ids);
