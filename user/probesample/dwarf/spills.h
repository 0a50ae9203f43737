/*
 * Unoptimised code has each parameter in a stack slot, which its prologue fills. At the entry, the
 * value is still where the prologue takes it from, whatever the language's calling convention.
 */
#pragma once

#include "probesample/code/code.h"
#include "probesample/expr/place.h"

#define SPILL_REGISTERS 16

/* The values in all of these are as of the entry. */
struct spill {
	const struct node *base, *value;
	int64_t offset;
	uint64_t size;
};

struct spills {
	VECTOR(struct spill) all;
	/* By DWARF number, at `until`, or else once the frame is set up. */
	const struct node *registers[SPILL_REGISTERS];
};

/*
 * Follows the code as far as `until`, or with 0 to the first jump or call. False if it does not get
 * there, if nothing is stored on the way, or if the code is not x86-64.
 */
bool spills_find(struct spills *spills, const struct code *code, uint64_t entry, uint64_t until);
/* Turns the place of `size` bytes after the prologue into their place at the entry. */
struct place spills_trace_back(const struct spills *spills, const struct place *place,
			       uint64_t size);
