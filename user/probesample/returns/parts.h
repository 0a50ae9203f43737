/* The ways out of one function, or of one part of it. */
#pragma once

#include "probesample/returns/exits.h"

/* A tail call through the GOT, by way of the PLT or directly. */
struct got_jump {
	uint64_t address, slot;
	bool can_be_probed;
};

struct direct_jump {
	uint64_t address, target;
	bool can_be_probed;
};

struct part {
	uint64_t start, end;
	/* Its symbol, or else its address as text. */
	const char *name;
	/* Why some way out of it cannot be followed, as a clause; or NULL. */
	const char *problem;
	/* Their `place` is an address, and their `kind` and `file` are not set. */
	VECTOR(struct exit_point) returns;
	/* The addresses outside it where it jumps to, or runs on. */
	VECTOR(uint64_t) successors;
	/* Those of its jumps that lead to a successor, and those through the GOT. */
	VECTOR(struct direct_jump) direct_jumps;
	VECTOR(struct got_jump) got_jumps;
	/* Known only for user code on x86. */
	bool reads_return_address;
	/* The lowest address within it that one of its own jumps leads to, or 0. */
	uint64_t first_target;
};

/* The part around `address`, or NULL if no function is known there. The unit owns it. */
const struct part *part_at(struct code_unit *unit, uint64_t address);
/* Whether the section with this address has one of these names, which end at a NULL. */
bool is_in_section(const struct code *code, uint64_t address, const char *const *names);
