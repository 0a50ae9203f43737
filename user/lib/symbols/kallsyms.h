/* Reads /proc/kallsyms, or a saved copy of it. */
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
	/* A function or a label in a text section. */
	bool is_code;
};

/* Returns false to stop. */
typedef bool kallsyms_visitor(void *context, const struct kallsyms_line *line);

int kallsyms_for_each(const char *path, kallsyms_visitor *visit, void *context);
/* While this is on, /proc/kallsyms is read only once. The kernel is slow to print it. */
void kallsyms_keep(bool keeps);
/* Like kallsyms_for_each(), and closes `file`. False if it exceeds LARGEST_KALLSYMS. */
bool kallsyms_for_each_in(FILE *file, kallsyms_visitor *visit, void *context);
/* Adds a function. Any other symbol only marks the end of the preceding function. */
void kallsyms_add_to(struct symtab *symtab, const struct kallsyms_line *line);
/* The sum of this over all lines tells kernels apart, even when addresses are hidden. */
uint64_t kallsyms_hash_name(const struct kallsyms_line *line);
/* Fails, naming the remedy, if the addresses are hidden from the caller. */
int kallsyms_require_addresses(void);
/* False only if kallsyms is readable and has no strong definition of the function. */
bool kallsyms_may_define(const char *name);
