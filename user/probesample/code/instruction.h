/* One decoded machine instruction, described alike for x86-64 and arm64. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LONGEST_INSTRUCTION 15
#define NO_REGISTER (-1)
/* Registers go by their DWARF numbers. */
#define REGISTER_BIT(number) (UINT64_C(1) << (number))

/* Where control goes after the instruction. */
enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, /* a conditional jump */
	FLOW_RETURN,
	FLOW_TRAP, /* ud2, int3, hlt, brk, udf */
};

/* How the kernel runs the instruction under a uprobe. */
enum uprobe_handling {
	/* Some kernel refuses it or gets it wrong, or nobody has checked. */
	UPROBE_UNSAFE,
	UPROBE_STEPPED,
	UPROBE_EMULATED,
};

/* What an instruction does to the integer registers and to memory. Flags are not described. */
struct effects {
	/* If false, the instruction may do anything, and the other members mean nothing. */
	bool are_known;
	bool writes_memory;
	/* It accesses memory other than the stack, thread-local storage or a fixed address. */
	bool may_fault;
	/* Its result is the sum of two registers, as the target of a jump table's entry is. */
	bool adds_registers;
	/* The stack pointer is not in here if `stack_change` tells what happens to it. */
	uint64_t written_registers;
	int32_t stack_change;
};

struct instruction {
	uint64_t address;
	/* Where a direct call, jump or branch leads. */
	uint64_t target;
	/* The address that a PC-relative operand names, or an indexed one starts at; or 0. */
	uint64_t operand_address;
	struct effects effects;
	enum flow flow;
	enum uprobe_handling handling;
	uint8_t length;
	/* A call or jump whose target is in `target_register`, or else in memory. */
	bool is_indirect;
	int8_t target_register;
	/* x86: it loads the word at `load_offset` from this register; or NO_REGISTER. */
	int8_t load_base;
	int32_t load_offset;
	/* Its memory operand has an index register. */
	bool is_indexed;
	/* As the kernel's insn_is_nop() has it: on x86, also a move to itself, or a jump by 0. */
	bool is_nop;
	/* x86: a jump may lead to its second byte, to skip the prefix. */
	bool starts_with_lock;
	/* It can return twice, or never. */
	bool is_system_call;
	/* arm64's ldxr and stxr, and their kin. */
	bool is_exclusive_load, is_exclusive_store;
};

/* Returns false if the bytes are no known instruction, or if it is longer than `size`. */
typedef bool instruction_decoder(const uint8_t *code, size_t size, uint64_t address,
				 struct instruction *instruction);

instruction_decoder x86_decode, arm64_decode;

#ifdef __x86_64__
#define native_decode x86_decode
#else
#define native_decode arm64_decode
#endif

static inline uint64_t instruction_end(const struct instruction *instruction)
{
	return instruction->address + instruction->length;
}

static inline bool instruction_jumps_directly(const struct instruction *instruction)
{
	return (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH) &&
	       !instruction->is_indirect;
}

/* Whether the instruction after it can run next, or after a call has returned. */
static inline bool instruction_falls_through(const struct instruction *instruction)
{
	return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_CALL ||
	       instruction->flow == FLOW_BRANCH;
}
