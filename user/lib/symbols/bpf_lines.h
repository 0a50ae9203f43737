/* Source lines of JIT-compiled BPF code, cached so that they outlive the program. */
#pragma once

#include "lib/base/table.h"
#include "lib/symbols/frame.h"

struct bpf_lines {
	/* By a function's address and tag. */
	struct table functions;
	/* The functions of programs that were loaded before we listened for sideband records. */
	struct table older;
	bool has_listed_older;
	struct table files;
};

/* Call as soon as the program is loaded. Does nothing if it has already been unloaded. */
void bpf_lines_read(struct bpf_lines *lines, uint32_t program_id);
/* Notes that the function at `start` was unloaded. */
void bpf_lines_unload(struct bpf_lines *lines, uint64_t start, uint64_t time);
/* Frees the lines of functions that no sample after `now` can be in. */
void bpf_lines_sweep(struct bpf_lines *lines, uint64_t now);
/* Sets the file and line of a frame in a BPF program, if it has line information. */
void bpf_lines_find(struct bpf_lines *lines, struct frame *frame);
void bpf_lines_free(struct bpf_lines *lines);
