/* The running kernel's types and variables, from its BTF and kallsyms. */
#pragma once

#include "probesample/expr/btf.h"

/* That of a loaded module, or for NULL the kernel's own. NULL if there is none. */
const struct btf *kernel_btf_of(const char *module);
/* Searches the module, which may be NULL, then the kernel, and then the other modules. */
const struct type *kernel_type_named(const char *module, const char *name);
/*
 * The address of a symbol, preferring the module's own. 0 if there is none or it is hidden, and
 * UINT64_MAX if there are several.
 */
uint64_t kernel_symbol_address(const char *module, const char *name);
/* A per-CPU variable, as the CPU that hits the probe has it. False if BTF knows none. */
bool kernel_per_cpu_variable(const char *module, const char *name, struct variable *found);
