#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNKNOWN_FUNCTION "[unknown]"

/* Recordings hold these numbers. */
enum code_kind {
	CODE_UNKNOWN = 0,
	CODE_KERNEL = 1,
	CODE_MODULE = 2,
	CODE_BPF = 3, /* programs, trampolines and other code that the kernel generates */
	CODE_USER = 4,
};

/* The names belong to the symbolizer that filled it in, and live as long as that does. */
struct frame {
	uint64_t address;
	const char *function; /* NULL if unknown */
	const char *object;   /* the module or file; NULL if unknown */
	uint64_t function_start;
	uint32_t function_size;
	enum code_kind kind;
	/* It has no machine frame of its own, so perf is not told of it. */
	bool is_virtual;
};

static inline const char *frame_name(const struct frame *frame)
{
	return frame->function ? frame->function : UNKNOWN_FUNCTION;
}
