/* Splits an x86-64 instruction into its fields, which gives its length. */
#pragma once

#include "probesample/code/instruction.h"

#define REX_B 1U
#define REX_X 2U
#define REX_R 4U
#define REX_W 8U

/* An opcode is its last byte plus one of these. */
#define MAP_0F 0x100U
#define MAP_0F38 0x200U
#define MAP_0F3A 0x300U

/* Registers as the encoding numbers them, and two more bases of an address. */
#define X86_RSP 4U
#define X86_RIP 16U
#define X86_NO_BASE 17U

struct x86_fields {
	size_t length;
	/* The prefixes 66, 67, f0, f2 and f3; 64 (%fs); 65 (%gs); and the other four segments. */
	bool is_16bit, has_short_address, is_locked, has_f2, has_f3, uses_fs, uses_gs, has_segment;
	/* It has a VEX, EVEX or XOP prefix. */
	bool is_vector;
	unsigned int rex, opcode;
	bool has_modrm, has_index;
	/* `reg` and `base` include REX's bits. With `mod` 3, `base` is the operand itself. */
	unsigned int mod, reg, base;
	/* Valid with `has_index`. */
	unsigned int index, scale;
	/* Both are sign-extended. A branch's distance is its immediate. */
	int64_t displacement, immediate;
};

static inline int8_t x86_dwarf_number(unsigned int encoded)
{
	static const int8_t first_eight[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return (int8_t)(encoded < 8 ? first_eight[encoded] : (int)encoded);
}

static inline bool x86_is_conditional_jump(unsigned int opcode)
{
	return opcode >> 4 == 7 || opcode >> 4 == (MAP_0F | 0x80) >> 4;
}

/* Returns false if the bytes are invalid in 64-bit mode, or if they end too early. */
bool x86_split(const uint8_t *code, size_t size, struct x86_fields *fields);
enum uprobe_handling x86_handling(const struct x86_fields *fields);
