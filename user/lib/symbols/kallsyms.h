/* Reads the kernel's list of its symbols. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "lib/symbols/symtab.h"

#define KALLSYMS_PATH "/proc/kallsyms"
#define LARGEST_KALLSYMS (UINT64_C(256) << 20)

struct kallsyms_line {
	uint64_t address;
	char type;
	const char *name;
	/* NULL for the kernel itself. */
	const char *module;
	/* It is a function, or a label among functions. */
	bool is_code;
};

/* Returns false to stop. */
typedef bool kallsyms_visitor(void *context, const struct kallsyms_line *line);

int kallsyms_for_each(const char *path, kallsyms_visitor *visit, void *context);
/* The same for an open file, which is closed. False if it is longer than any list can be. */
bool kallsyms_for_each_in(FILE *file, kallsyms_visitor *visit, void *context);
/* A line that is no function only marks the end of the one before. */
void kallsyms_add_to(struct symtab *symtab, const struct kallsyms_line *line);
/* Summed over a list, this tells kernels apart even when their addresses are hidden. */
uint64_t kallsyms_hash_name(const struct kallsyms_line *line);
/* Fails, naming the remedy, if the addresses are hidden from the caller. */
int kallsyms_require_addresses(void);
/* False only if the list can be read, and has at most a weak stand-in for the function. */
bool kallsyms_may_define(const char *name);
