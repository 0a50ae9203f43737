/* A minimal BPF assembler: each helper appends instructions to a bpf_code vector. */
#pragma once

#include <linux/bpf.h>
#include <stdint.h>

#include "lib/base/vector.h"

typedef VECTOR(struct bpf_insn) bpf_code;

enum {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	R6,
	R7,
	R8,
	R9,
	FRAME
};

static inline size_t put(bpf_code *code, int opcode, int to, int from, int offset, int32_t number)
{
	*vector_push(code) = (struct bpf_insn){ (__u8)opcode, (unsigned int)to & 0xf,
						(unsigned int)from & 0xf, (__s16)offset, number };
	return code->count - 1;
}

static inline void alu(bpf_code *code, int operation, int to, int from)
{
	put(code, BPF_ALU64 | operation | BPF_X, to, from, 0, 0);
}

static inline void alu_number(bpf_code *code, int operation, int to, int32_t number)
{
	put(code, BPF_ALU64 | operation | BPF_K, to, 0, 0, number);
}

/* ld_imm64. `kind` is 0 for a plain number, or a BPF_PSEUDO_* value for the kernel to resolve. */
static inline void set_wide(bpf_code *code, int to, int kind, uint64_t number)
{
	// NOLINTNEXTLINE(misc-redundant-expression): BPF_LD and BPF_IMM are both 0
	put(code, BPF_LD | BPF_DW | BPF_IMM, to, kind, 0, (int32_t)number);
	put(code, 0, 0, 0, 0, (int32_t)(number >> 32));
}

static inline void set(bpf_code *code, int to, uint64_t number)
{
	if ((int64_t)number == (int32_t)number)
		alu_number(code, BPF_MOV, to, (int32_t)number);
	else
		set_wide(code, to, 0, number);
}

static inline void set_sum(bpf_code *code, int to, int from, int32_t addend)
{
	alu(code, BPF_MOV, to, from);
	alu_number(code, BPF_ADD, to, addend);
}

static inline void load(bpf_code *code, int width, int to, int base, int offset)
{
	put(code, BPF_LDX | BPF_MEM | width, to, base, offset, 0);
}

static inline void store(bpf_code *code, int width, int base, int offset, int from)
{
	put(code, BPF_STX | BPF_MEM | width, base, from, offset, 0);
}

static inline void call(bpf_code *code, enum bpf_func_id helper)
{
	put(code, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

static inline void put_exit(bpf_code *code)
{
	put(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

/* Returns the jump's index, for patch_jump(). */
static inline size_t jump_if(bpf_code *code, int condition, int left, int32_t right)
{
	return put(code, BPF_JMP | condition | BPF_K, left, 0, 0, right);
}

/* Points an earlier jump at the next instruction to be appended. */
static inline void patch_jump(bpf_code *code, size_t jump)
{
	code->items[jump].off = (__s16)(code->count - jump - 1);
}

static inline void append_code(bpf_code *code, const struct bpf_insn *more, size_t count)
{
	for (size_t i = 0; i < count; i++)
		*vector_push(code) = more[i];
}
