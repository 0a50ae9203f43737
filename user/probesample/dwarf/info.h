/* One file's DWARF. It stays open as long as the process, since sites and types point into it. */
#pragma once

#include <dwarf.h>

#include "lib/symbols/elf_file.h"

#define MAX_SCOPES 128
/* The error for a file that has none at all. */
#define NO_DWARF "no DWARF"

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
	/* Units that are not among `units`, or that a search found damaged. */
	size_t unread_units;
	/* The first .dwo file that could not be read, or NULL. */
	const char *missing_dwo;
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
/* Why there are `unread_units`, as a clause. The caller frees it. */
char *debug_info_problem(const struct debug_info *info);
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

/* How often a walk over children has ended at damage. Only grows. */
extern size_t die_walk_errors;

/* `result` is that of dwarf_child() or dwarf_siblingof(). */
static inline Dwarf_Die *die_if_found(Dwarf_Die *die, int result)
{
	die_walk_errors += result < 0;
	return result ? NULL : die;
}

#define die_for_each_child(child, parent)                                                          \
	for (Dwarf_Die child##_die,                                                                \
	     *(child) = die_if_found(&child##_die, dwarf_child(parent, &child##_die));             \
	     (child); (child) = die_if_found(child, dwarf_siblingof(child, child)))
