/* Restores the callers that the kernel's unwinder leaves out of a chain: see caller_hint.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "caller_hint.h"

/* How many addresses a repair can add to a chain. */
#define CHAIN_ROOM 8

/* Return addresses, innermost first. `addresses` must have room for CHAIN_ROOM more. */
struct address_chain {
	uint64_t *addresses;
	size_t count;
};

/* The name of the function that holds `address`, or NULL. It must outlive later calls. */
typedef const char *function_namer(void *context, uint64_t address);

/* Whether the running kernel's unwinder follows frame pointers, and so can skip a caller. */
bool kernel_walks_frame_pointers(void);

void chain_insert(struct address_chain *chain, size_t index, uint64_t address);
/*
 * For a kernel that walks frame pointers. Inserts each hinted caller after its instruction, if the
 * code shows that it was skipped. Where one may be missing and nothing tells, inserts address 0.
 */
void chain_restore_callers(struct address_chain *chain, const struct caller_hints *hints,
			   function_namer *name_at, void *context);
