/* Removes from a BPF program the code that a run's settings and the kernel's types rule out. */
#pragma once

#include <bpf/bpf.h>
#include <stdbool.h>

/* The contents of a frozen map that programs only read: an object's .rodata. */
struct constants {
	int map;
	const void *bytes;
	size_t size;
};

/* A relocated program, as bpf_prog_load() takes it. */
struct linked_program {
	struct bpf_insn *code;
	struct bpf_func_info *functions;
	struct bpf_line_info *lines;
	size_t length, function_count, line_count;
};

/* Works in place. Returns false, and changes nothing, if it does not know some instruction. */
bool program_prune(struct linked_program *program, const struct constants *constants);
/* Leaves it empty. */
void linked_program_free(struct linked_program *program);
