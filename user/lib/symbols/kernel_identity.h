/* What shows whether a list of symbols, or a vmlinux, is of a certain kernel. */
#pragma once

#include "lib/symbols/build_id.h"

#define KERNEL_LANDMARKS 32

struct kernel_landmark {
	const char *function;
	/* From _stext. */
	uint64_t offset;
};

struct kernel_identity {
	struct build_id build_id;
	/* Where its own code was. If that was hidden, they are 0 and there are no landmarks. */
	uint64_t text_start, text_end;
	uint64_t names_hash;
	size_t landmark_count;
	struct kernel_landmark landmarks[KERNEL_LANDMARKS];
};
