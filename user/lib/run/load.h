/* Loads and attaches a tool's BPF object, and explains what the kernel refuses. */
#pragma once

#include "lib/run/prune.h"
#include "lib/run/run.h"

/* Keeps libbpf's log quiet unless -v asks for it. */
void load_init(void);
/* Tries one method. On failure nothing is left attached. */
int load_method(struct run *run, size_t method);
/* Attaches the forced method, or the first that works. */
int load_best_method(struct run *run);
void load_undo(struct run *run);
bool load_allows_method(const struct run *run, size_t method);
/* The .rodata of the skeleton that libbpf is loading now. False at any other time. */
bool load_find_constants(struct constants *constants);
