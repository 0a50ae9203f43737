/* A program or library: its functions, where they lie in the file, and how to unwind them. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "base/table.h"
#include "symbols/symtab.h"

#define MAX_BUILD_ID 20

struct build_id {
	uint8_t size;
	uint8_t bytes[MAX_BUILD_ID];
};

struct elf_file {
	Elf *elf;
	/* The separate debug file, where one with the same build id is installed. */
	Elf *debug;
	struct build_id build_id;
	VECTOR(GElf_Phdr) code_segments;
	struct symtab functions;
	Dwarf_CFI *cfi;
	/* From address to Dwarf_Frame *. */
	struct table unwind_rules;
};

/* Each returns NULL with the error set. Nothing is read from `fd` after the call. */
struct elf_file *elf_file_read(int fd, const char *name);
struct elf_file *elf_file_open(const char *path);
struct elf_file *elf_file_of_vdso(void);
void elf_file_free(struct elf_file *file);

/* Whether it is 64-bit code for the machine that we run on. */
bool elf_file_is_native(const struct elf_file *file);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* NULL where .eh_frame says nothing. */
Dwarf_Frame *elf_file_unwind_rule(struct elf_file *file, uint64_t address);

/* Every function symbol, aliases and versions included. `name` has no version. */
typedef void function_visitor(void *context, const char *name, const GElf_Sym *symbol);
void elf_file_for_each_function(const struct elf_file *file, function_visitor *visit,
				void *context);

/* Finds the GNU build id in a series of ELF notes. */
struct build_id build_id_in_notes(const void *notes, size_t size);
