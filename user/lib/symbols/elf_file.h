/* A program or library: its functions, where they lie in the file, and how to unwind them. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>
#include <sys/stat.h>

#include "lib/base/table.h"
#include "lib/symbols/build_id.h"
#include "lib/symbols/go_table.h"
#include "lib/symbols/symtab.h"

struct elf_source {
	/* Where it can be opened. */
	const char *path;
	/* If a process maps the file: that process's root directory, and the path within it. */
	const char *root, *path_in_root;
	/* The debug file to use instead of looking for one. */
	const char *debug_path;
	/* For a kernel module: the loaded module to take section addresses from, or NULL. */
	const char *loaded_module;
	/* Keep the file that has the DWARF open, so that it can be read after it is deleted. */
	bool keeps_dwarf;
	/* With --debuginfod: fetch its debug file now, if none is found. */
	bool may_fetch;
	/* Keep the file itself open, so that libelf can read any section later. */
	bool stays_open;
};

struct elf_file {
	/* The reference count minus one. */
	unsigned int extra_references;
	/* Unique among the files that this process opens. */
	uint32_t serial;
	/* With `keeps_dwarf`: the descriptor, or 0; and the file's mtime when it was opened. */
	int dwarf_fd;
	uint64_t dwarf_mtime;
	/* With `keeps_dwarf`: DWARF exists, even if no descriptor could be spared for it. */
	bool has_dwarf;
	/* No process maps it any more, so whoever still has a reference should soon drop that. */
	bool is_unmapped;
	/* From when the file was opened. */
	struct stat status;
	Elf *elf;
	/* With `stays_open`: the descriptor of `elf`. Otherwise 0. */
	int fd;
	char *path, *root;
	/* Interned, or NULL. */
	const char *path_in_root;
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
	/* NULL unless it is Go. Its inlined calls are known with `keeps_dwarf` or `stays_open`. */
	struct go_table *go;
	/* Instead, for a Go older than 1.18: it has no .eh_frame, only .debug_frame. */
	Dwarf *go_frames;
	/* Read when first needed. */
	struct symtab unwind_ranges;
	bool has_read_unwind_ranges;
	/* Set by the unwinder, and cleared by elf_file_trim_rules(). */
	bool has_used_rules;
	/* From address to Dwarf_Frame *. */
	struct table unwind_rules;
	/* The unwinder's cache of decoded `unwind_rules`. */
	struct table frame_rules, register_rules;
};

/* Each returns NULL with the error set on failure. Unless `stays_open`, libelf is done reading. */
struct elf_file *elf_file_open(const struct elf_source *source);
struct elf_file *elf_file_of_vdso(void);
/*
 * A new descriptor, or -1. With `stays_open` it needs no path, which may have gone with a process.
 */
int elf_file_reopen(const struct elf_file *file);
void elf_file_free(struct elf_file *file);

bool elf_file_is_go(const struct elf_file *file);
/* Whether it is 64-bit code for the machine that we run on. */
bool elf_file_is_native(const struct elf_file *file);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* The CFI for this address, or NULL if neither .eh_frame nor Go's .debug_frame covers it. */
Dwarf_Frame *elf_file_unwind_rule(struct elf_file *file, uint64_t address);
/* Frees the cached rules if they are very many, or if none was used since the last call. */
void elf_file_trim_rules(struct elf_file *file);
/* The range of the unwind entry around the address, or NULL. `file` may be NULL. */
const struct symbol *elf_file_unwind_range(struct elf_file *file, uint64_t address);
/* The address of a function or variable that the file defines, or 0. This is a linear search. */
uint64_t elf_file_find_symbol(const struct elf_file *file, const char *name);
/* The same, but 0 if several have the name, or if it is thread-local. */
uint64_t elf_file_find_only_symbol(const struct elf_file *file, const char *name);
/* The same, for a variable that is neither static, hidden nor thread-local. */
uint64_t elf_file_find_variable(const struct elf_file *file, const char *name);

/* Visits _stext and every function symbol, aliases included. `name` has no @version suffix. */
typedef void function_visitor(void *context, const char *name, const GElf_Sym *symbol);
void elf_file_for_each_function(const struct elf_file *file, function_visitor *visit,
				void *context);
