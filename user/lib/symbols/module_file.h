/* A kernel module is a relocatable file: it has no addresses until these give it some. */
#pragma once

#include <gelf.h>

/* As the loaded module of that name has them; with NULL, one section after another. */
void module_place_sections(Elf *elf, const char *loaded_as);
void module_relocate_dwarf(Elf *elf);
/* A symbol's address, in any kind of ELF file. */
uint64_t elf_symbol_address(Elf *elf, const GElf_Sym *symbol);
