/* A program or library: its functions, where they lie in the file, and how to unwind them. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>
#include <sys/stat.h>

#include "lib/base/table.h"
#include "lib/symbols/build_id.h"
#include "lib/symbols/symtab.h"

struct elf_source {
	/* Where it can be opened. */
	const char *path;
	/* If a process runs it: that one's root folder, and the path as it sees it. */
	const char *root, *path_in_root;
	/* The debug file to use instead of looking for one. */
	const char *debug_path;
	/* For a kernel module: the loaded one whose addresses it is to have, or NULL. */
	const char *loaded_module;
	/* Keeps the file with its DWARF open, so that this can be read after it is deleted. */
	bool keeps_dwarf;
};

struct elf_file {
	/* Those who will free it, beyond the first. */
	unsigned int extra_references;
	/* No other that this process opens has the same. */
	uint32_t serial;
	/* For `keeps_dwarf`: the descriptor, or 0; and the file's date when it was opened. */
	int dwarf_fd;
	uint64_t dwarf_date;
	/* For `keeps_dwarf`: it has some, even if there was no descriptor to spare for it. */
	bool has_dwarf;
	/* As of when it was read. */
	struct stat status;
	Elf *elf;
	char *path, *root;
	/* More symbols: the separate debug file, or else what .gnu_debugdata holds. */
	Elf *debug;
	char *debug_path, *unpacked_debug;
	bool is_module;
	const char *loaded_module;
	struct build_id build_id;
	VECTOR(GElf_Phdr) code_segments;
	struct symtab functions;
	/* The kernel's _stext, which shows how far KASLR has moved it. */
	uint64_t text_start;
	Dwarf_CFI *cfi;
	/* Go describes its frames only in .debug_frame. */
	Dwarf *go_frames;
	/* From address to Dwarf_Frame *. */
	struct table unwind_rules;
	/* The same, as the unwinder has decoded them. */
	struct table frame_rules, register_rules;
};

/* Each returns NULL with the error set. The file is not read from after the call. */
struct elf_file *elf_file_open(const struct elf_source *source);
struct elf_file *elf_file_of_vdso(void);
void elf_file_free(struct elf_file *file);

bool elf_file_is_go(const struct elf_file *file);
/* Whether it is 64-bit code for the machine that we run on. */
bool elf_file_is_native(const struct elf_file *file);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* NULL where .eh_frame says nothing. */
Dwarf_Frame *elf_file_unwind_rule(struct elf_file *file, uint64_t address);

/* Every function symbol, aliases and versions included, and _stext. `name` has no version. */
typedef void function_visitor(void *context, const char *name, const GElf_Sym *symbol);
void elf_file_for_each_function(const struct elf_file *file, function_visitor *visit,
				void *context);
