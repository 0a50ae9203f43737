#pragma once

#include "lib/run/options.h"
#include "lib/symbols/elf_file.h"

/*
 * Finds the file that -x names: among what the -p processes have mapped, or below their root;
 * and a name with no slash then in the current folder, the library folders and the PATH.
 */
int locate_elf(const char *name, const struct target_options *target, struct elf_source *source);
