/* The programs and libraries that can share a process with the probed file. */
#pragma once

#include "lib/run/options.h"
#include "lib/symbols/elf_file.h"

typedef VECTOR(GElf_Sym) symbol_list;

struct library {
	struct elf_file *file;
	/* From the name of each function that it exports to a symbol_list. Filled when needed. */
	struct table exports;
};

struct libraries {
	VECTOR(struct library) all;
	/*
	 * Some file that the command needs was not found, or is not a dynamically linked ELF file.
	 */
	bool is_incomplete;
};

/*
 * With -p or -t, finds what those processes have mapped. Otherwise it follows DT_NEEDED from
 * `probed`, after the command's program and what that loads. `command` may be NULL.
 */
void libraries_find(struct libraries *libraries, struct elf_file *probed,
		    const struct target_options *target, char *const *command);
/* Adds a file that is open already, unless it is there. */
void libraries_add(struct libraries *libraries, struct elf_file *file);
void libraries_free(struct libraries *libraries);
/* A function has several symbols if it has several versions. NULL if it has none. */
const symbol_list *library_find_exports(struct library *library, const char *name);

/*
 * Whether the command will neither start a process nor copy its code, going by the functions that
 * its program and libraries import. That is no proof: a program can make a system call by itself.
 */
bool command_needs_no_tracer(struct elf_file *probed, char *const *command);
