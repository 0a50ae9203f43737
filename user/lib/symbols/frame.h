/* A symbolized stack frame, in kernel, BPF or user code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNKNOWN_FUNCTION "[unknown]"
#define CUT_SHORT_FRAME "[cut short]"

/* These numbers are stored in recordings: do not change them. */
enum code_kind {
	CODE_UNKNOWN = 0,
	CODE_KERNEL = 1,
	CODE_MODULE = 2,
	CODE_BPF = 3, /* programs, trampolines and other code that the kernel generates */
	CODE_USER = 4,
};

/* The strings belong to the symbolizer that filled in the frame, and live as long as it does. */
struct frame {
	uint64_t address;
	const char *function; /* NULL if unknown */
	const char *object;   /* the module or file; NULL if unknown */
	uint64_t function_start;
	uint32_t function_size;
	enum code_kind kind;
	/*
	 * A virtual frame, such as an inline frame, is left out of the call chain written for perf.
	 */
	bool is_virtual, is_inlined;
	/* The source location, if it is already known. */
	uint32_t line;
	const char *file;
	/*
	 * Within the instruction, even for a return address. In an ELF file, its virtual address.
	 */
	uint64_t code_address;
	/* If no symbol covers it: where its unwind entry starts, in the same terms; or 0. */
	uint64_t unnamed_start;
	/* Of an unwound frame: the lowest address of its part of the stack. */
	uint64_t stack_pointer;
	/* The ELF file or JIT map that holds the code, for later lookups. Either may be NULL. */
	struct elf_file *elf;
	struct jit_map *jit;
};

#define MAX_INLINE_FRAMES 128

/*
 * One of the functions that contain an instruction: inlined ones first, the out-of-line one last.
 */
struct inline_frame {
	/* Each may be NULL. */
	const char *function, *file;
	uint32_t line;
};

static inline const char *frame_name(const struct frame *frame)
{
	return frame->function ? frame->function : UNKNOWN_FUNCTION;
}

/* Whether it is user code without a name, which goes by its object and its offset instead. */
static inline bool frame_goes_by_offset(const struct frame *frame)
{
	return !frame->function && frame->object && frame->kind == CODE_USER;
}

/* The same for all of one function, if its start is known. */
static inline uint64_t frame_offset(const struct frame *frame)
{
	return frame->unnamed_start ?: frame->code_address;
}

/* As in "[unknown] in libz.so.1+0x4f20". The caller frees it. */
char *unknown_function_label(const char *object, uint64_t offset);
