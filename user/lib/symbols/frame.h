#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNKNOWN_FUNCTION "[unknown]"
#define CUT_SHORT_FRAME "[cut short]"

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
	bool is_virtual, is_inlined;
	/* Its place in the source, if that is known already. */
	uint32_t line;
	const char *file;
	/* Within the instruction, even for a return address; in user code, as `elf` has it. */
	uint64_t code_address;
	/* What can say more of it later. Either may be NULL. */
	struct elf_file *elf;
	struct jit_map *jit;
};

#define MAX_INLINE_FRAMES 128

/* One of the functions that an instruction belongs to: inlined ones first, the real one last. */
struct inline_frame {
	/* Each may be NULL. */
	const char *function, *file;
	uint32_t line;
};

static inline const char *frame_name(const struct frame *frame)
{
	return frame->function ? frame->function : UNKNOWN_FUNCTION;
}
