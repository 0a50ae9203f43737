/*
 * Puts off the loading of a BPF program that most runs never attach, and so the verifier's work.
 *
 * libbpf relocates the program with the rest of its object. libbpf_hooks.c then keeps the result,
 * and gives libbpf a program that does nothing. The real one takes over that descriptor when it is
 * first attached.
 */
#pragma once

#include <bpf/libbpf.h>

#include "lib/run/prune.h"

/* Call before the object is loaded. The program is then attached only by deferred_attach(). */
void deferred_add(struct bpf_program *program);
/* If the program is deferred, takes over its arrays and returns true. */
bool deferred_keep(const char *name, const char *license, struct linked_program program,
		   const struct bpf_prog_load_opts *options);
/* As bpf_program__attach(): NULL, with errno set, on failure. */
struct bpf_link *deferred_attach(const struct bpf_program *program);
/* Call when the object is closed. */
void deferred_forget_all(void);
