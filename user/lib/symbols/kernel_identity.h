/* A kernel's fingerprint, to check that a kallsyms file or a vmlinux belongs to that kernel. */
#pragma once

#include "lib/symbols/build_id.h"

#define KERNEL_LANDMARKS 32

/* A sample function, whose offset must be the same in any symbol list of this kernel. */
struct kernel_landmark {
	const char *function;
	/* From _stext. */
	uint64_t offset;
};

struct kernel_identity {
	struct build_id build_id;
	/* _stext and _etext. If addresses were hidden, both are 0 and there are no landmarks. */
	uint64_t text_start, text_end;
	/* If addresses were hidden, the sum of kallsyms_hash_name() over all symbols. */
	uint64_t names_hash;
	size_t landmark_count;
	struct kernel_landmark landmarks[KERNEL_LANDMARKS];
};
