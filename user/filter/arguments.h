/* arg0 to arg5, and what is known of their types. */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>

#include "filter.h"

struct value_type {
	uint8_t bits;
	bool is_signed, is_pointer;
};

struct signature {
	/* Without types, each argument is its whole register, signed. */
	bool is_typed;
	/* How many arguments can be read. */
	unsigned int count;
	struct value_type types[FILTER_ARGUMENTS];
};

struct signature signature_untyped(void);
/* Untyped if `btf` is NULL or lacks the function. */
struct signature signature_from_btf(const struct btf *btf, const char *function);
/* The index of the argument with that name, or a negative errno with the error set. */
int signature_find(const struct signature *signature, const char *name, size_t length);
const char *argument_name(unsigned int index);

/* The bits of a register above the argument's own are arbitrary. */
static inline uint64_t value_from_register(struct value_type type, uint64_t raw)
{
	return filter_apply(type.is_signed ? OP_SIGN_EXTEND : OP_ZERO_EXTEND, raw, type.bits);
}
