/* Follows the slots of a GOT to the functions that they can lead to, in any library. */
#pragma once

#include "probesample/returns/exits.h"
#include "probesample/sites/libraries.h"

struct resolver {
	/* The first of their files is the probed one. */
	const struct sites *sites;
	const struct target_options *target;
	/* COMMAND's arguments, or NULL. */
	char *const *command;
	/* Found when first needed. */
	struct libraries libraries;
	/* From a struct elf_file * to its struct code_unit. */
	struct table units;
};

struct code_unit *resolver_unit(struct resolver *resolver, struct elf_file *file);
struct libraries *resolver_libraries(struct resolver *resolver);
/* An exit finder's `resolve_slot`, with the resolver as its context. */
const char *resolver_follow_slot(void *context, struct code_unit *unit, uint64_t slot,
				 destination_list *destinations);
void resolver_close(struct resolver *resolver);
