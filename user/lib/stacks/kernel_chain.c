/* Decides from two call instructions whether a frame-pointer walk has skipped a caller. */
#include "lib/stacks/kernel_chain.h"

#include <string.h>

#include "lib/host/branches.h"
#include "lib/host/btf.h"

bool kernel_walks_frame_pointers(void)
{
#ifdef __x86_64__
	return host_has_member("unwind_state", "next_bp");
#else
	return true;
#endif
}

void chain_insert(struct address_chain *chain, size_t index, uint64_t address)
{
	memmove(chain->addresses + index + 1, chain->addresses + index,
		(chain->count++ - index) * sizeof(address));
	chain->addresses[index] = address;
}

/* A .cold part runs in its function's frame. */
static size_t length_without_cold(const char *name)
{
	const char *suffix = strstr(name, ".cold");

	return suffix ? (size_t)(suffix - name) : strlen(name);
}

static bool is_same_function(const char *one, const char *other)
{
	return one && other && length_without_cold(one) == length_without_cold(other) &&
	       !strncmp(one, other, length_without_cold(one));
}

/* The function that is called just before `place`; NULL if there is no direct call. */
static const char *callee_before(const struct return_place *place, function_namer *name_at,
				 void *context)
{
	uint64_t target =
		branch_target(place->preceding_code + sizeof(place->preceding_code) - BRANCH_LENGTH,
			      place->address - BRANCH_LENGTH);

	return target ? name_at(context, skip_call_accounting(target)) : NULL;
}

/*
 * A function with a frame leaves in arm64's link register its own return address, a place within
 * itself, or data. So there, any call before another place is proof. x86's stack holds stale ones.
 */
static bool is_fresh_indirect_call(const struct return_place *place)
{
#ifdef __x86_64__
	(void)place;
	return false;
#else
	const uint32_t blr = 0xd63f0000, register_bits = 0x3e0;
	uint32_t word;

	memcpy(&word, place->preceding_code + sizeof(place->preceding_code) - sizeof(word),
	       sizeof(word));
	return (word & ~register_bits) == blr;
#endif
}

static bool has_skipped_caller(const struct caller_hint *hint, function_namer *name_at,
			       void *context)
{
	const char *running = name_at(context, hint->instruction);
	const char *caller = name_at(context, hint->frameless.address - 1);
	const char *frame_owner = callee_before(&hint->framed, name_at, context);

	if (hint->frameless.address == hint->framed.address ||
	    is_same_function(frame_owner, running) || is_same_function(caller, running))
		return false;
	/* One direct call is proof enough: the other may go through a pointer or a thunk. */
	return is_same_function(frame_owner, caller) ||
	       (running && caller && is_fresh_indirect_call(&hint->frameless)) ||
	       is_same_function(callee_before(&hint->frameless, name_at, context), running);
}

static void restore_caller(struct address_chain *chain, const struct caller_hint *hint,
			   function_namer *name_at, void *context)
{
	for (size_t i = 1; hint->instruction && i < chain->count; i++) {
		if (chain->addresses[i - 1] != hint->instruction ||
		    chain->addresses[i] != hint->framed.address)
			continue;
		if (has_skipped_caller(hint, name_at, context))
			chain_insert(chain, i, hint->frameless.address);
		return;
	}
}

void chain_restore_callers(struct address_chain *chain, const struct caller_hints *hints,
			   function_namer *name_at, void *context)
{
	restore_caller(chain, &hints->innermost, name_at, context);
	restore_caller(chain, &hints->outer, name_at, context);
}
