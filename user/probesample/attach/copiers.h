/* The programs that are known to copy their own code as they start: see copied_code.h. */
#pragma once

#include "lib/symbols/elf_file.h"

struct copier {
	/* Completes "it copies its own code", and gives the remedy. */
	const char *when, *remedy;
	/* Whether the file is such a program. */
	bool (*recognises)(const struct elf_file *file);
	/* Whether an argument or a variable makes it copy. NULL if they do not show that. */
	bool (*is_switched_on_by)(const char *word);
};

/* NULL for any other file. */
const struct copier *copier_of(const struct elf_file *file);
/* For a process that runs the copier's file: whether it is yet to copy, or may be. */
bool copier_may_copy_in(const struct copier *copier, uint32_t pid);
/* The same, for a command that is yet to start. */
bool copier_may_copy_for(const struct copier *copier, char *const *command);
