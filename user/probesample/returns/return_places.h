/*
 * A user function that leaves through a pointer has exits that cannot be known. Its calls are then
 * seen to end at their return addresses: a probe there finds the call by the stack pointer, and no
 * return address is replaced. Direct calls are found in the code before the run. BPF reports each
 * other return address as it meets it, and later calls from there are seen.
 */
#pragma once

#include "probesample/returns/resolver.h"

/* Adds the return addresses of their direct calls to the exits of the sites that may be missed. */
void return_places_find(struct resolver *resolver, struct sites *sites, size_t most_exits);
/*
 * Adds one to the site's exits, unless it is there, or follows no call, or has no safe place for a
 * probe. With `is_shared`, the call before it can also lead to other functions.
 */
void return_place_add(struct sites *sites, struct site *site, struct code_unit *unit,
		      uint64_t address, bool is_shared);
