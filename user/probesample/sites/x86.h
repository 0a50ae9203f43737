/* Decodes the commonest x86-64 instructions, and refuses all others. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define X86_LONGEST_INSTRUCTION 15

struct x86_instruction {
	size_t length;
	/* The integer registers that it may write: a bit for each, by its DWARF number. */
	uint32_t written_registers;
	bool writes_memory;
	/* A call or a jump. Its effects are not described. */
	bool branches;
	/* As the kernel's insn_is_nop() has it: also a move to itself, or a jump by 0. */
	bool is_nop;
};

/* Returns false if the instruction is unknown, or longer than `size`. */
bool x86_decode(const uint8_t *code, size_t size, struct x86_instruction *instruction);
