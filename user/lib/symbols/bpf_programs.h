/* What the kernel says of its loaded BPF programs. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include "lib/base/table.h"

#define MAX_SUBPROGRAMS 256

struct program_layout {
	struct bpf_prog_info info;
	/* Of each function; `starts` ends at a zero. */
	__u64 starts[MAX_SUBPROGRAMS], tags[MAX_SUBPROGRAMS];
	__u32 lengths[MAX_SUBPROGRAMS];
	/* The caller's room for the lines. */
	struct bpf_line_info *lines;
	__u64 *addresses;
};

struct jitted_function {
	__u32 program_id, length;
};

/* Asks for `line_count` lines. `info` then says how many there are. */
bool program_layout_read(struct program_layout *program, int fd, __u32 line_count);
/* From the address of each function of every program to its struct jitted_function. */
struct table jitted_functions_list(void);
