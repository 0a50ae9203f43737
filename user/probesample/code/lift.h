/*
 * Lifts an instruction to a few simple operations that are alike for x86-64 and arm64, for
 * data-flow analysis. Only moves, comparisons and plain integer arithmetic are described exactly.
 */
#pragma once

#include "probesample/code/instruction.h"

/* It follows the real registers, and holds a value from one operation to the next. */
#define SCRATCH_REGISTER 32
#define LIFTED_REGISTERS 33
#define MOST_OPERATIONS 4

struct location {
	enum {
		/* As a source, a value that is not known. */
		LOCATION_NONE,
		LOCATION_CONSTANT,
		LOCATION_REGISTER,
		LOCATION_MEMORY,
	} kind;
	/* The register. In memory, the base register, or NO_REGISTER for any other addressing. */
	int base;
	/* The constant, or the offset from the base. */
	int64_t number;
	/*
	 * In bytes. A write of 4 clears the rest of a register, and a smaller one keeps the rest.
	 */
	unsigned int size;
	bool is_signed;
};

/* As x86 encodes them. Adding 1 negates a condition. */
enum condition {
	CONDITION_OVERFLOW = 0,
	CONDITION_BELOW = 2,
	CONDITION_EQUAL = 4,
	CONDITION_BELOW_OR_EQUAL = 6,
	CONDITION_NEGATIVE = 8,
	CONDITION_PARITY = 10,
	CONDITION_LESS = 12,
	CONDITION_LESS_OR_EQUAL = 14,
	CONDITION_ALWAYS = 16,
};

enum operation_kind {
	OPERATION_MOVE,
	OPERATION_ADD,
	OPERATION_SUBTRACT,
	OPERATION_AND,
	OPERATION_OR,
	OPERATION_XOR,
	OPERATION_SHIFT_LEFT,
	OPERATION_SHIFT_RIGHT,
	OPERATION_SHIFT_RIGHT_SIGNED,
	/* `a` if the instruction's condition holds, and otherwise `b`. */
	OPERATION_SELECT,
};

/* to = a OP b, at the size of `to`, even if that is LOCATION_NONE. */
struct operation {
	enum operation_kind kind;
	struct location to, a, b;
	bool sets_flags;
};

struct flags {
	bool are_known, is_zero, is_negative, is_below, overflows;
};

struct lifted {
	struct operation operations[MOST_OPERATIONS];
	size_t count;
	/* Of a branch, a selection or a conditional comparison. */
	unsigned int condition;
	/* What the instruction does beyond its operations. */
	uint64_t read_registers, clobbered_registers;
	bool clobbers_flags;
	/*
	 * On arm64, "below" is the opposite of the carry out of an addition or a logical operation.
	 */
	bool inverts_carry;
	/* cbz and tbz: the flags of the operation serve this branch alone. */
	bool restores_flags;
	/* ccmp: known, and the flags that it sets if its condition does not hold. */
	struct flags flags_otherwise;
};

/* `instruction` is what the decoder has made of `bytes`. Calls and returns get no operations. */
struct lifted x86_lift(const uint8_t *bytes, const struct instruction *instruction);
struct lifted arm64_lift(const uint8_t *bytes, const struct instruction *instruction);

static inline struct lifted lift(instruction_decoder *decode, const uint8_t *bytes,
				 const struct instruction *instruction)
{
	return (decode == x86_decode ? x86_lift : arm64_lift)(bytes, instruction);
}

static inline struct location location_of_constant(int64_t number)
{
	return (struct location){ LOCATION_CONSTANT, NO_REGISTER, number, 8 };
}

static inline struct location location_of_register(int number, unsigned int size)
{
	return (struct location){ LOCATION_REGISTER, number, 0, size };
}

static inline struct location location_of_nothing(unsigned int size)
{
	return (struct location){ LOCATION_NONE, NO_REGISTER, 0, size };
}

static inline struct operation *lifted_add(struct lifted *lifted, enum operation_kind kind,
					   struct location to, struct location a, struct location b)
{
	lifted->operations[lifted->count] = (struct operation){ kind, to, a, b };
	return &lifted->operations[lifted->count++];
}

static inline void lifted_move(struct lifted *lifted, struct location to, struct location from)
{
	lifted_add(lifted, OPERATION_MOVE, to, from, location_of_constant(0));
}
