/* One file's DWARF. It stays open as long as the process, since sites and types point into it. */
#pragma once

#include <dwarf.h>

#include "symbols/elf_file.h"

#define MAX_SCOPES 128

struct unit_range {
	uint64_t start, end;
	size_t unit;
};

struct debug_info {
	struct elf_file *file;
	Dwarf *dwarf;
	/* Kernel code is at its own addresses plus `bias`. User code is wherever it is mapped. */
	bool is_kernel;
	uint64_t bias;
	VECTOR(Dwarf_Die) units;
	/* In order of address. Made when first needed. */
	VECTOR(struct unit_range) ranges;
};

/* An address, with the functions, inlined calls and blocks around it, outermost first. */
struct code_point {
	struct debug_info *info;
	uint64_t address;
	/* "file:line", if that is what was asked for. */
	const char *source;
	size_t depth;
	Dwarf_Die scopes[MAX_SCOPES];
	/* The innermost function starts here. */
	bool is_start;
	/* The outermost one does, so its frame is not set up yet. */
	bool is_real_entry;
};

/* NULL, with the error set, if the file has no DWARF that can be read. */
struct debug_info *debug_info_open(struct elf_file *file);
/* Gives the pages of a unit that has been read back to the kernel: a vmlinux has 100 MB of them. */
void debug_info_release(const struct debug_info *info, size_t unit);

/* Follows DW_AT_abstract_origin to its end. */
Dwarf_Die die_origin(Dwarf_Die die);
const char *die_text(Dwarf_Die *die, unsigned int attribute);
uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t otherwise);
bool die_reference(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *target);
const char *die_file(Dwarf_Die *die, unsigned int attribute);
/* Where a function or inlined call starts. */
bool die_entry(const struct debug_info *info, Dwarf_Die *die, uint64_t *address);

static inline bool die_is_function(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_subprogram || dwarf_tag(die) == DW_TAG_inlined_subroutine;
}

#define die_for_each_child(child, parent)                                                          \
	for (Dwarf_Die child##_die,                                                                \
	     *(child) = dwarf_child(parent, &child##_die) ? NULL : &child##_die;                   \
	     (child); (child) = dwarf_siblingof(child, child) ? NULL : (child))
