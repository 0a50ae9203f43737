/* Addresses, sizes and line information of the functions in loaded BPF programs. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include "lib/base/table.h"

#define MAX_SUBPROGRAMS 256

struct program_layout {
	struct bpf_prog_info info;
	/* One entry per subprogram; `starts` ends at a zero. */
	__u64 starts[MAX_SUBPROGRAMS], tags[MAX_SUBPROGRAMS];
	__u32 lengths[MAX_SUBPROGRAMS];
	/* The caller's buffers for line_info and jited_line_info. */
	struct bpf_line_info *lines;
	__u64 *addresses;
};

struct jitted_function {
	__u32 program_id, length;
};

/* Reads up to `line_count` line records. `info.nr_line_info` then holds the program's total. */
bool program_layout_read(struct program_layout *program, int fd, __u32 line_count);
/* A table from each loaded BPF function's address to its struct jitted_function. */
struct table jitted_functions_list(void);
