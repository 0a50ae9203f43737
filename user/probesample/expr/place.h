/* Where an object is: in memory, in registers, computed, or some of each. */
#pragma once

#include "probesample/expr/node.h"

#define MAX_PIECES 8

struct piece {
	/* The last piece's may be UINT64_MAX. */
	uint64_t bit_size;
	/* The piece's address, or its value. */
	const struct node *node;
	bool is_address;
};

/* Zeroed, it is nowhere: optimised out. */
struct place {
	size_t count;
	struct piece pieces[MAX_PIECES];
	/* Where a part of the object starts, within the pieces. */
	uint64_t bit_offset;
};

static inline struct place place_of_value(const struct node *value)
{
	return (struct place){ 1, { { 64, value, false } } };
}

static inline struct place place_in_memory(const struct node *address)
{
	return (struct place){ 1, { { UINT64_MAX, address, true } } };
}

/* 1 to 64 bits from its start, extended. */
const struct node *place_read(const struct place *place, uint64_t bits, bool is_signed);
/* Unknown unless all of it is in memory. */
const struct node *place_address(const struct place *place);
