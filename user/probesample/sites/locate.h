/* Resolves the name given to -x into a path. */
#pragma once

#include "lib/run/options.h"
#include "lib/symbols/elf_file.h"

/*
 * Looks first among the mappings of the -p processes, then under their root directories; or among
 * the libraries that the command will load. Failing that, a name with no slash is sought in the
 * current directory, LD_LIBRARY_PATH, the standard library directories and PATH.
 */
int locate_elf(const char *name, const struct target_options *target, char *const *command,
	       struct elf_source *source);
/* Each returns an interned path, or NULL. A program is sought as execvp() does. */
const char *locate_program(const char *name);
/* `search_path` may be NULL. The directories that only ld.so.conf names are not searched. */
const char *locate_library(const char *name, const char *search_path);
