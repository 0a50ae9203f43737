/* Build ids of ELF files, of the running kernel and of its modules. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <string.h>

#define MAX_BUILD_ID 20

/* A size of 0 means that there is no build id. */
struct build_id {
	uint8_t size;
	uint8_t bytes[MAX_BUILD_ID];
	/* The file has only Go's own build id, and this is its end: the hash of the contents. */
	bool is_go;
};

struct build_id build_id_from(const void *bytes, ssize_t size);
struct build_id build_id_of_elf(Elf *elf);
/* The build id of a loaded module, or with NULL that of the running kernel. */
struct build_id build_id_of_kernel(const char *module);
/* The id in hex, the end of Go's as text, or "none". The string is interned: do not free it. */
const char *build_id_text(const struct build_id *id);

static inline bool build_id_equals(const struct build_id *a, const struct build_id *b)
{
	return a->size && !memcmp(a, b, sizeof(*a));
}
