/* The machine code of an ELF file or of the running kernel, decoded one function at a time. */
#pragma once

#include "lib/symbols/elf_file.h"
#include "probesample/code/instruction.h"

/* In bytes. A larger function is not decoded. */
#define LARGEST_FUNCTION (8U << 20)

struct address_range {
	uint64_t start, end;
};

typedef VECTOR(struct address_range) address_ranges;

static inline bool ranges_hold(const struct address_range *ranges, size_t count, uint64_t address)
{
	for (size_t i = 0; i < count; i++)
		if (address >= ranges[i].start && address < ranges[i].end)
			return true;
	return false;
}

struct code {
	instruction_decoder *decode;
	const struct symtab *symbols;
	/* Reads code or data. Returns false unless it has read every byte. */
	bool (*read)(const struct code *code, uint64_t address, void *into, size_t size);
	/* NULL for the running kernel. */
	struct elf_file *file;
	int fd;
	bool is_go;
	/* For jumps.c: a bit for each byte of code that a far jump may lead to. */
	uint8_t *far_targets;
	/* For safety.c: the process may have a shadow stack; and its restartable sequences. */
	bool avoids_calls, has_sought_restartable;
	VECTOR(struct address_range) restartable;
};

/* A function, or a part of one that has its own symbol or FDE, such as a .cold part. */
struct function {
	uint64_t start, end;
	/* NULL if no symbol names it. */
	const char *name;
	VECTOR(struct instruction) instructions;
};

/* How the canonical frame address is computed at some instruction. */
struct frame_rule {
	unsigned int base_register;
	int64_t offset;
};

/* Fails if the file cannot be read, or is not for x86-64 or arm64. Does not take `file` over. */
int code_open(struct code *code, struct elf_file *file);
void code_close(struct code *code);

/* Sets the start, end and name of the function around `address`. False if there is none. */
bool code_find_function(struct code *code, uint64_t address, struct function *function);
/*
 * Also decodes it. A wrong boundary would corrupt the program, so this fails, leaving no
 * instructions, unless decoding ends exactly at the function's end, every jump within it leads to
 * an instruction, and nothing in it looks like data.
 */
bool code_decode_function(struct code *code, uint64_t address, struct function *function);
/* Decodes one instruction, which the caller must know to start at `address`. */
bool code_decode_at(const struct code *code, uint64_t address, struct instruction *instruction);
/* False if the file's CFI has no simple rule there. */
bool code_frame_rule(const struct code *code, uint64_t address, struct frame_rule *rule);
/*
 * Whether the CFI shows the stack as a call leaves it, and the return address where that puts it.
 */
bool code_is_entered_by_call(const struct code *code, uint64_t address);
/* Whether the stack is as a call leaves it, with no frame. Also true if there is no rule. */
bool code_has_no_frame(const struct code *code, uint64_t address);

/* The instruction that holds `address`, which may be inside it; NULL outside the function. */
const struct instruction *function_instruction_over(const struct function *function,
						    uint64_t address);
/* The instruction that starts at `address`, or NULL. */
const struct instruction *function_instruction_at(const struct function *function,
						  uint64_t address);
void function_free(struct function *function);

static inline bool function_holds(const struct function *function, uint64_t address)
{
	return address >= function->start && address < function->end;
}
