/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The stack machine that runs -f. The same code runs in BPF and in the unit tests. */
#pragma once

#include "shared.h"

#define FILTER_MAX_STEPS 128
#define FILTER_MAX_DEPTH 16
#define FILTER_ARGUMENTS 6

enum filter_opcode {
	OP_CONSTANT,
	OP_ARGUMENT,
	/* These keep the operand's number of low bits. */
	OP_SIGN_EXTEND,
	OP_ZERO_EXTEND,
	/* The rest take two values. */
	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_SHIFT_LEFT,
	OP_EQUAL,
	OP_NOT_EQUAL,
	OP_LOGICAL_AND,
	OP_LOGICAL_OR,
	/* Each of these is followed by its signed twin. */
	OP_DIVIDE,
	OP_DIVIDE_SIGNED,
	OP_REMAINDER,
	OP_REMAINDER_SIGNED,
	OP_SHIFT_RIGHT,
	OP_SHIFT_RIGHT_SIGNED,
	OP_LESS,
	OP_LESS_SIGNED,
	OP_LESS_EQUAL,
	OP_LESS_EQUAL_SIGNED,
	OP_GREATER,
	OP_GREATER_SIGNED,
	OP_GREATER_EQUAL,
	OP_GREATER_EQUAL_SIGNED,
};

struct filter_step {
	__u64 opcode;
	__u64 operand;
};

struct filter_code {
	__u64 length;
	struct filter_step steps[FILTER_MAX_STEPS];
};
ASSERT_SIZE(struct filter_code, 2056);

/*
 * In BPF these are global functions, which are verified once and by themselves. Inlined, each
 * comparison would double the paths that the verifier has to walk.
 */
#ifdef __bpf__
#define FILTER_FUNCTION __attribute__((noinline))
#else
#define FILTER_FUNCTION SHARED_INLINE
#endif

SHARED_INLINE __u64 filter_magnitude(__u64 value)
{
	return (__s64)value < 0 ? -value : value;
}

/* BPF has no signed division. */
SHARED_INLINE __u64 filter_divide(__u64 opcode, __u64 a, __u64 b)
{
	__u64 result;

	if (!b)
		return 0;
	if (opcode == OP_DIVIDE)
		return a / b;
	if (opcode == OP_REMAINDER)
		return a % b;
	if (opcode == OP_DIVIDE_SIGNED) {
		result = filter_magnitude(a) / filter_magnitude(b);
		return (__s64)(a ^ b) < 0 ? -result : result;
	}
	result = filter_magnitude(a) % filter_magnitude(b);
	return (__s64)a < 0 ? -result : result;
}

FILTER_FUNCTION __u64 filter_apply(__u64 opcode, __u64 a, __u64 b)
{
	switch (opcode) {
	case OP_SIGN_EXTEND:
		return (__u64)((__s64)(a << (-b & 63)) >> (-b & 63));
	case OP_ZERO_EXTEND:
		return a << (-b & 63) >> (-b & 63);
	case OP_ADD:
		return a + b;
	case OP_SUBTRACT:
		return a - b;
	case OP_MULTIPLY:
		return a * b;
	case OP_AND:
		return a & b;
	case OP_OR:
		return a | b;
	case OP_XOR:
		return a ^ b;
	case OP_SHIFT_LEFT:
		return a << (b & 63);
	case OP_SHIFT_RIGHT:
		return a >> (b & 63);
	case OP_SHIFT_RIGHT_SIGNED:
		return (__u64)((__s64)a >> (b & 63));
	case OP_EQUAL:
		return a == b;
	case OP_NOT_EQUAL:
		return a != b;
	case OP_LOGICAL_AND:
		return a && b;
	case OP_LOGICAL_OR:
		return a || b;
	case OP_LESS:
		return a < b;
	case OP_LESS_SIGNED:
		return (__s64)a < (__s64)b;
	case OP_LESS_EQUAL:
		return a <= b;
	case OP_LESS_EQUAL_SIGNED:
		return (__s64)a <= (__s64)b;
	case OP_GREATER:
		return a > b;
	case OP_GREATER_SIGNED:
		return (__s64)a > (__s64)b;
	case OP_GREATER_EQUAL:
		return a >= b;
	case OP_GREATER_EQUAL_SIGNED:
		return (__s64)a >= (__s64)b;
	default:
		return filter_divide(opcode, a, b);
	}
}

/* What C leaves undefined is unknown. One known side can still decide && and ||. */
FILTER_FUNCTION __u64 filter_is_unknown(__u64 opcode, __u64 a, __u64 b, __u64 a_unknown,
					__u64 b_unknown)
{
	if (opcode == OP_LOGICAL_AND && ((!a_unknown && !a) || (!b_unknown && !b)))
		return false;
	if (opcode == OP_LOGICAL_OR && ((!a_unknown && a) || (!b_unknown && b)))
		return false;
	if (opcode >= OP_DIVIDE && opcode <= OP_REMAINDER_SIGNED && !b)
		return true;
	if ((opcode == OP_SHIFT_LEFT || opcode == OP_SHIFT_RIGHT ||
	     opcode == OP_SHIFT_RIGHT_SIGNED) &&
	    b > 63)
		return true;
	return a_unknown | b_unknown;
}

/* Returns false if the result is unknown. Code of no length yields 1. */
SHARED_INLINE bool filter_run(const volatile struct filter_code *code, const __u64 *arguments,
			      __u64 *result)
{
	__u64 values[FILTER_MAX_DEPTH] = { 1 }, unknown = 0, depth = 0;

	for (__u64 i = 0; i < FILTER_MAX_STEPS && i < code->length; i++) {
		__u64 opcode = code->steps[i].opcode, operand = code->steps[i].operand, *top;

		/* `unknown` is a stack too, of bits, with its top in the lowest. */
		if (opcode <= OP_ARGUMENT) {
			if (opcode == OP_ARGUMENT && operand < FILTER_ARGUMENTS)
				operand = arguments[operand];
			values[depth++ % FILTER_MAX_DEPTH] = operand;
			unknown <<= 1;
			continue;
		}
		if (opcode > OP_ZERO_EXTEND)
			operand = values[--depth % FILTER_MAX_DEPTH];
		top = &values[(depth - 1) % FILTER_MAX_DEPTH];
		if (opcode > OP_ZERO_EXTEND)
			unknown = (unknown >> 2 << 1) |
				  filter_is_unknown(opcode, *top, operand, unknown >> 1 & 1,
						    unknown & 1);
		*top = filter_apply(opcode, *top, operand);
	}
	*result = values[0];
	return !unknown;
}
