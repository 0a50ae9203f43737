/* Opens ELF files, and finds their sections. */
#pragma once

#include <gelf.h>

#include "lib/perf/cursor.h"

/* Uses read(), not mmap(): a file that is truncated while we use it must not raise SIGBUS. */
Elf *elf_begin_reading(int fd);
Elf_Scn *elf_find_section(Elf *elf, const char *name);
/* The section's contents; empty if there is none. */
struct cursor elf_section_cursor(Elf *elf, const char *name);
bool elf_section_has_text(Elf *elf, const char *name, const char *text);
/* The same, where a NUL must follow the text, as one does a name in a string table. */
bool elf_section_has_name(Elf *elf, const char *name, const char *text);
bool elf_has_dwarf(Elf *elf);
