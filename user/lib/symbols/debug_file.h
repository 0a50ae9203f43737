/*
 * Finds separate debug files that match a binary's build.
 *
 * `root` is the root directory of the process that runs the code, or "". The caller frees each
 * path.
 */
#pragma once

#include "lib/symbols/build_id.h"

/* By build id, then by .gnu_debuglink. */
char *debug_file_find(Elf *elf, const char *path, const char *root);
/* Finds the dwz file that the debug file at `path` refers to as `name` (.gnu_debugaltlink). */
char *debug_file_find_shared(const char *path, const char *root, const char *name,
			     const struct build_id *id);
/* Finds the debug file of a loaded module, or with NULL the running kernel's vmlinux. */
char *debug_file_find_for_kernel(const char *module);
/* Unpacks .gnu_debugdata (MiniDebugInfo), or returns NULL. Free `*image` after elf_end(). */
Elf *debug_file_unpack_mini(Elf *elf, char **image);

/* Uses read(), not mmap(): a file that is truncated while we use it must not raise SIGBUS. */
Elf *elf_begin_reading(int fd);
Elf_Scn *elf_find_section(Elf *elf, const char *name);
