/* Takes the fields out of an arm64 instruction. */
#pragma once

#include <stdint.h>

/* The stack pointer or the zero register, depending on the instruction. */
#define REGISTER_31 31

static inline uint32_t field(uint32_t word, unsigned int low, unsigned int bits)
{
	return word >> low & ((1U << bits) - 1);
}

static inline int64_t signed_field(uint32_t word, unsigned int low, unsigned int bits)
{
	int64_t sign = INT64_C(1) << (bits - 1);

	return (field(word, low, bits) ^ sign) - sign;
}
