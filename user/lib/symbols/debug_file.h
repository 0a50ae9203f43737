/*
 * Finds separate debug files that match a binary's build.
 *
 * `root` is the root directory of the process that runs the code, or "". The caller frees each
 * path.
 */
#pragma once

#include "lib/symbols/build_id.h"
#include "lib/symbols/sections.h"

/* By build id, also in debuginfod's cache; then by .gnu_debuglink. */
char *debug_file_find(Elf *elf, const char *path, const char *root);
/* With --debuginfod, fetches the debug file of `name`. */
char *debug_file_fetch(const struct build_id *id, const char *name);
/* Finds the dwz file that the debug file at `path` refers to as `name`. */
char *debug_file_find_shared(const char *path, const char *root, const char *name,
			     const struct build_id *id);
/* The checksum that a .debug_sup section holds, as a build id. `*name` gets the file's name. */
struct build_id debug_sup_checksum(Elf *elf, const char **name);
/* Finds the debug file of a loaded module, or with NULL the running kernel's vmlinux. */
char *debug_file_find_for_kernel(const char *module);
/* Unpacks .gnu_debugdata (MiniDebugInfo), or returns NULL. Free `*image` after elf_end(). */
Elf *debug_file_unpack_mini(Elf *elf, char **image);
