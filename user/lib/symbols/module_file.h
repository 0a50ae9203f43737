/* Assigns addresses to a kernel module's ELF file, which is relocatable and has none of its own. */
#pragma once

#include <gelf.h>

/*
 * Gives the sections the addresses they have in the loaded module `loaded_as`. With NULL, lays them
 * out one after another.
 */
void module_place_sections(Elf *elf, const char *loaded_as);
void module_relocate_dwarf(Elf *elf);
/* A symbol's address, in any kind of ELF file. */
uint64_t elf_symbol_address(Elf *elf, const GElf_Sym *symbol);
