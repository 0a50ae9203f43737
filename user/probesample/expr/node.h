/*
 * Expression nodes: computations on 64-bit values, any of which may be unknown.
 * DWARF locations and the user's expressions both compile to nodes. Nodes live until exit and are
 * interned, so equal nodes are equal pointers.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum opcode {
	OP_CONSTANT,
	OP_UNKNOWN,
	OP_REGISTER, /* by its DWARF number */
	OP_PID,
	OP_TID,
	OP_CPU,
	OP_COMM,     /* a string */
	OP_ARGUMENT, /* a tracepoint's, by its index */
	OP_TASK,     /* the kernel's `current` */
	OP_UID,
	OP_CGROUP,
	OP_SITE,
	OP_ENTRY_TIME,
	/* These three exist only once the function has returned. */
	OP_RESULT, /* in the register `number` */
	OP_RETURN_TIME,
	OP_ZERO_AT_RETURN, /* added to an address, it puts the read off until the return */

	OP_BYTE_SWAP, /* of a's low `number` bytes */
	OP_LOAD,      /* `number` bytes at a */
	/*
	 * At a, up to a NUL: at most `number` bytes, or no limit if 0. If there is a b, that many
	 * elements instead, and `number` is their format: see counted.h.
	 */
	OP_STRING,
	OP_EQUALS_TEXT,
	OP_MATCHES_TEXT, /* a glob */
	OP_NONZERO,
	OP_DEFINED,

	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_AND,
	OP_OR,
	OP_XOR,
	/* a if b is 1. If b is 0 it is 0, even if a is unknown. */
	OP_WHEN,
	OP_SHIFT_LEFT,
	/* The operands are 0 or 1. One known operand can decide the result. */
	OP_LOGICAL_AND,
	OP_LOGICAL_OR,
	/* Each unsigned opcode is followed by its signed one, so adding 1 selects that. */
	OP_SHIFT_RIGHT,
	OP_SHIFT_RIGHT_SIGNED,
	OP_DIVIDE,
	OP_DIVIDE_SIGNED,
	OP_REMAINDER,
	OP_REMAINDER_SIGNED,
	OP_LESS,
	OP_LESS_SIGNED,
};

struct node {
	enum opcode op;
	uint64_t number;
	const struct node *a, *b;
	const char *text;

	/* Nodes in the whole tree, counting shared ones each time. Saturates. */
	uint32_t size;
	bool may_be_unknown, needs_return, reads_task_fields, reads_memory;
	/* It may be a kernel address, even in user code. */
	bool follows_task;
};

const struct node *node_leaf(enum opcode op, uint64_t number);
const struct node *node_unary(enum opcode op, const struct node *a, uint64_t number);
const struct node *node_binary(enum opcode op, const struct node *a, const struct node *b);
const struct node *node_counted(const struct node *data, const struct node *length,
				uint64_t format);
const struct node *node_compare_text(enum opcode op, const struct node *string, const char *text);

/* Truncates to `bits`, then sign- or zero-extends to 64. */
const struct node *node_extend(const struct node *a, uint64_t bits, bool is_signed);
/* C's ?:. The alternative that is not chosen may be unknown. */
const struct node *node_choice(const struct node *condition, const struct node *then,
			       const struct node *otherwise);

static inline const struct node *node_constant(uint64_t value)
{
	return node_leaf(OP_CONSTANT, value);
}

static inline const struct node *node_unknown(void)
{
	return node_leaf(OP_UNKNOWN, 0);
}

static inline const struct node *node_plus(const struct node *a, uint64_t addend)
{
	return node_binary(OP_ADD, a, node_constant(addend));
}

static inline const struct node *node_not(const struct node *a)
{
	return node_binary(OP_XOR, node_unary(OP_NONZERO, a, 0), node_constant(1));
}

static inline bool node_is_string(const struct node *node)
{
	return node->op == OP_STRING || node->op == OP_COMM;
}

static inline uint64_t swap_bytes(uint64_t value, uint64_t size)
{
	return __builtin_bswap64(value) >> (64 - 8 * size);
}

/* Applies a binary opcode to known values. False for division by zero or a shift past 63. */
bool node_compute(enum opcode op, uint64_t a, uint64_t b, uint64_t *result);

/* Frees every node. For tests that make millions. */
void nodes_free_all(void);
