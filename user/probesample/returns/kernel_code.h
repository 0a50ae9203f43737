/* The running kernel's code, with the functions that kallsyms had when it was first asked for. */
#pragma once

#include "probesample/returns/exits.h"

/* It has no functions if kallsyms cannot be read. */
struct code_unit *kernel_code(void);

/* The code that a function returns into while it has a return probe. */
enum trampoline_kind {
	TRAMPOLINE_OF_GRAPH_TRACER,
	TRAMPOLINE_OF_KRETPROBE,
	TRAMPOLINE_NONE
};
enum trampoline_kind kernel_trampoline_kind(const char *function);

/* The module of the function that starts there, or NULL. */
const char *kernel_module_at(uint64_t address);
/* Whether only one function has the name. */
bool kernel_name_is_unique(const char *name);
/* Whether the function starts with ftrace's call site, which links and return probes need. */
bool kernel_function_has_fentry(uint64_t address);
