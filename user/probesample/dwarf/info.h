/*
 * An ELF file's DWARF, and helpers for reading its DIEs.
 * The DWARF stays open until exit, because sites and types point into it.
 */
#pragma once

#include <dwarf.h>

#include "probesample/dwarf/open.h"

#define MAX_SCOPES 128
/* Of namespaces and types within one another. */
#define DEEPEST_NAMESPACE 32

struct unit_range {
	uint64_t start, end;
	size_t unit;
};

struct debug_info {
	struct elf_file *file;
	Dwarf *dwarf;
	/* Kernel code runs at its DWARF address plus `bias`. User code has a bias per process. */
	bool is_kernel;
	uint64_t bias;
	VECTOR(Dwarf_Die) units;
	/* The units' address ranges, sorted. Built by the first search_address(). */
	VECTOR(struct unit_range) ranges;
	/* How many units are missing from `units`, or were found damaged during a search. */
	size_t unread_units;
	/* While sites are sought: the file's code. Otherwise NULL. */
	struct code *code;
	/* The .dwp file, or NULL. */
	struct package *package;
	bool has_sought_package;
	/* The first .dwo file that could not be read, or NULL. */
	const char *missing_dwo;
};

/* An address and the DIEs that contain it (function, inlined calls, blocks), outermost first. */
struct code_point {
	struct debug_info *info;
	uint64_t address;
	/* "file:line" if the point was found by source line, otherwise NULL. */
	const char *source;
	size_t depth;
	Dwarf_Die scopes[MAX_SCOPES];
	/* The address is the entry of the innermost function, which may be inlined. */
	bool is_start;
	/* The address is the entry of the out-of-line function, before its prologue has run. */
	bool is_out_of_line_entry;
};

/* NULL, with the error set, if the file has no DWARF that can be read. */
struct debug_info *debug_info_open(struct elf_file *file);
/* The same, but each file is opened only once. */
struct debug_info *debug_info_shared(struct elf_file *file);
/* Explains `unread_units`, as a clause for a message. The caller frees it. */
char *debug_info_problem(const struct debug_info *info);
/* Drops a unit's pages from our resident set after use: a vmlinux has 100 MB of units. */
void debug_info_release(const struct debug_info *info, size_t unit);

enum language {
	LANGUAGE_OTHER,
	LANGUAGE_C,
	LANGUAGE_CPP,
	LANGUAGE_RUST,
	LANGUAGE_GO,
	LANGUAGE_ASSEMBLY,
};

/* That of the DIE's unit. */
enum language die_language(Dwarf_Die *die);
/* Follows DW_AT_abstract_origin to its end. */
Dwarf_Die die_origin(Dwarf_Die die);
/* These five also look in the DIE's abstract origin and specification. */
const char *die_text(Dwarf_Die *die, unsigned int attribute);
uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t otherwise);
bool die_flag(Dwarf_Die *die, unsigned int attribute);
bool die_reference(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *target);
const char *die_file(Dwarf_Die *die, unsigned int attribute);
/* The entry address of a function or inlined call. False if it has no code in the file. */
bool die_entry(const struct debug_info *info, Dwarf_Die *die, uint64_t *address);

static inline bool die_is_function(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_subprogram || dwarf_tag(die) == DW_TAG_inlined_subroutine;
}

/* Counts the die_for_each_child() loops that ended at damaged DWARF. Never reset. */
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
