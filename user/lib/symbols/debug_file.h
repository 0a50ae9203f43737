/*
 * Finds debug information that is kept apart from its code, and only if it is of the same build.
 * `root` is that of the process that runs the code, or "". The caller frees each path.
 */
#pragma once

#include "lib/symbols/build_id.h"

/* By build id, then by .gnu_debuglink. */
char *debug_file_find(Elf *elf, const char *path, const char *root);
/* The file that dwz has made, which the debug file at `path` calls `name`. */
char *debug_file_find_shared(const char *path, const char *root, const char *name,
			     const struct build_id *id);
/* Of a loaded module, or with NULL of the running kernel. */
char *debug_file_find_for_kernel(const char *module);
/* The symbols in .gnu_debugdata, or NULL. The caller frees `*image` after the result. */
Elf *debug_file_unpack_mini(Elf *elf, char **image);

/* Reads rather than maps: a file that is cut short under us must not raise SIGBUS. */
Elf *elf_begin_reading(int fd);
Elf_Scn *elf_find_section(Elf *elf, const char *name);
