/* A .dwp file, in which the .dwo files of split DWARF are packed together. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/symbols/elf_file.h"

/* The one beside the file or its debug file; or NULL. It stays open until exit. */
struct package *package_open(const struct elf_file *file);
/* Finds the split unit of a skeleton, whose .dwo is called `name`. `package` may be NULL. */
bool package_find_unit(struct package *package, Dwarf_Die *skeleton, const char *name,
		       Dwarf_Die *split);
