/*
 * Finds the instructions at which a call can return: those of the function, of its .cold parts, and
 * of whatever it tail-calls. A probe on each sees every return, and replaces no return address.
 */
#pragma once

#include "probesample/code/code.h"
#include "probesample/sites/sites.h"

/* The code of one ELF file, or the kernel's. */
struct code_unit {
	struct code code;
	/* What is known of each function that has been decoded, by its address. */
	struct table parts;
	/* From a function's name to the addresses of its .cold parts. Filled when first needed. */
	struct table cold_parts;
	bool has_cold_parts;
};

struct destination {
	struct code_unit *unit;
	uint64_t address;
	/* Another library could supply the function in its place. */
	bool may_be_interposed;
};

typedef VECTOR(struct destination) destination_list;

struct exit_finder {
	struct sites *sites;
	/* The most exits that one site may have. */
	size_t most_exits;
	/*
	 * NULL for the kernel. Adds the functions that a slot of the GOT can lead to, and returns
	 * NULL; or returns why they are unknown, as a clause.
	 */
	const char *(*resolve_slot)(void *context, struct code_unit *unit, uint64_t slot,
				    destination_list *destinations);
	void *context;
};

/*
 * Fills in `site->returns`, and adds any other file that has an exit to `sites->files`. If some
 * exit cannot be followed, sets `unfollowed`, and gives the exits that it did find.
 */
void exits_find(const struct exit_finder *finder, struct code_unit *unit, struct site *site);
void code_unit_close(struct code_unit *unit);
