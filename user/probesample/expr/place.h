/* An object's location: in memory, in registers, computed, or in pieces as with DW_OP_piece. */
#pragma once

#include "probesample/expr/node.h"

#define MAX_PIECES 10

struct piece {
	/* UINT64_MAX for a last piece that covers the rest of the object. */
	uint64_t bit_size;
	/* The piece's address, or its value. */
	const struct node *node;
	bool is_address;
};

/* A place with no pieces means that the object is optimised out. */
struct place {
	size_t count;
	struct piece pieces[MAX_PIECES];
	/* For a member or element: its offset from the start of the first piece. */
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

/* Reads the object's first 1 to 64 bits, sign- or zero-extended. */
const struct node *place_read(const struct place *place, uint64_t bits, bool is_signed);
/* The object's address. Unknown unless the object is one byte-aligned piece in memory. */
const struct node *place_address(const struct place *place);
