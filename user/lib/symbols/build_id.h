#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <string.h>

#define MAX_BUILD_ID 20

/* A size of 0 is none. */
struct build_id {
	uint8_t size;
	uint8_t bytes[MAX_BUILD_ID];
};

struct build_id build_id_from(const void *bytes, ssize_t size);
struct build_id build_id_of_elf(Elf *elf);
/* Of a loaded module, or with NULL of the running kernel. */
struct build_id build_id_of_kernel(const char *module);
/* In hex, or "none". It lasts as long as the process. */
const char *build_id_text(const struct build_id *id);

static inline bool build_id_equals(const struct build_id *a, const struct build_id *b)
{
	return a->size && !memcmp(a, b, sizeof(*a));
}
