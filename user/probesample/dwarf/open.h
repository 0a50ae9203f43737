/* Opens a file's DWARF with libdw, in the forms that distributions ship. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/symbols/elf_file.h"

/* The error message for a file without any DWARF. */
#define NO_DWARF "no DWARF"

/* With the file that dwz has moved shared DIEs to. NULL, with the error set, on failure. */
Dwarf *dwarf_open_for(const struct elf_file *file);
/* Unpacks a section that is compressed with zlib or zstd. NULL if that fails. */
Elf_Data *section_unpacked(Elf_Scn *section);
