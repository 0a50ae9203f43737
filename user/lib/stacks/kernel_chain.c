/* Decides from two call instructions whether a frame-pointer walk has skipped a caller. */
#include "lib/stacks/kernel_chain.h"

#include <string.h>

#include "lib/host/branches.h"
#include "lib/host/btf.h"
#include "lib/symbols/kernel.h"

/* More than are ever nested: a fault, an interrupt, another during its softirq, and an NMI. */
#define MOST_EXCEPTIONS 5

bool kernel_walks_frame_pointers(void)
{
#ifdef __x86_64__
	static int answer = -1;

	if (answer < 0)
		answer = host_has_member("unwind_state", "next_bp");
	return answer;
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

static bool follows_indirect_call(const struct return_place *place, const char *callee)
{
	const uint8_t *end = place->preceding_code + sizeof(place->preceding_code);
#ifdef __x86_64__
	/* By ModRM's mode: the bytes of opcode, ModRM and displacement. */
	static const int lengths[] = { 2, 3, 6, 2 };

	if (callee)
		return strstr(callee, "indirect_") != NULL;
	for (int length = 2; length <= 7; length++) {
		int mode = end[1 - length] >> 6, base = end[1 - length] & 7;
		int more = mode != 3 && base == 4 ? 1 : !mode && base == 5 ? 4 : 0;

		if (end[-length] == 0xff && (end[1 - length] >> 3 & 7) == 2 &&
		    length == lengths[mode] + more)
			return true;
	}
	return false;
#else
	const uint32_t blr = 0xd63f0000, register_bits = 0x3e0;
	uint32_t word;

	memcpy(&word, end - sizeof(word), sizeof(word));
	return !callee && (word & ~register_bits) == blr;
#endif
}

/* Whether a caller is, or may be, missing. `*caller` is its address; or 0 if that is in doubt. */
static bool lacks_caller(const struct caller_hint *hint, function_namer *name_at, void *context,
			 uint64_t *caller)
{
	const char *running = name_at(context, hint->instruction);
	const char *candidate = name_at(context, hint->frameless.address - 1);
	const char *frame_owner = callee_before(&hint->framed, name_at, context);
	const char *callee = callee_before(&hint->frameless, name_at, context);

	*caller = hint->frameless.address;
	if (hint->frameless.address == hint->framed.address ||
	    is_same_function(frame_owner, running) || is_same_function(candidate, running))
		return false;
	/* One direct call is proof enough: the other may go through a pointer or a thunk. */
	if (is_same_function(frame_owner, candidate) || is_same_function(callee, running))
		return true;
	if (!running || !candidate || !follows_indirect_call(&hint->frameless, callee))
		return false;
#ifdef __x86_64__
	/* A function with a frame can have a stale return address on top of its stack. */
	*caller = 0;
#endif
	/* In arm64's link register it has its own return address, a place within itself, or data.
	 */
	return true;
}

static const struct caller_hint *hint_for(const struct caller_hints *hints, const uint64_t *pair)
{
	for (const struct caller_hint *hint = hints->all; hint < hints->all + CALLER_HINTS; hint++)
		if (hint->instruction == pair[0] && hint->framed.address == pair[1])
			return hint;
	return NULL;
}

void chain_restore_callers(struct address_chain *chain, const struct caller_hints *hints,
			   function_namer *name_at, void *context)
{
	size_t most = chain->count + MOST_EXCEPTIONS + 1;

	for (size_t i = 0; i + 1 < chain->count && chain->count < most; i++) {
		const struct caller_hint *hint = hint_for(hints, chain->addresses + i);
		uint64_t caller = 0;

		if (hint ? lacks_caller(hint, name_at, context, &caller)
			 : i && function_is_exception_entry(
					name_at(context, chain->addresses[i - 1] - 1)))
			chain_insert(chain, ++i, caller);
	}
}
