/* Restoring the callers that a walk of frame pointers skips, in a made-up kernel. */
#include "lib/stacks/kernel_chain.h"

#include "unit.h"

/* Each function takes 0x100 bytes. */
enum {
	LEAF = 0x100,
	CALLER = 0x200,
	OUTER = 0x300,
	FAULT_ENTRY = 0x400,
	INSIDE = 0x40
};

static const char *name_at(void *unused, uint64_t address)
{
	static const char *const names[] = { NULL, "leaf", "caller", "outer",
					     "asm_exc_page_fault" };

	(void)unused;
	return address / 0x100 < ARRAY_SIZE(names) ? names[address / 0x100] : NULL;
}

/* The place in `function` after a call of `callee`, or if that is 0, after an indirect call. */
static struct return_place after_call(uint64_t function, uint64_t callee)
{
	struct return_place place = { function + INSIDE };
	uint8_t *end = place.preceding_code + sizeof(place.preceding_code);
#ifdef __x86_64__
	/* "call *0x18(%rax)" if it is indirect. */
	uint32_t word = callee ? (uint32_t)(callee - place.address) : 0x1850ff00;

	end[-5] = callee ? 0xe8 : 0;
#else
	uint32_t word =
		callee ? 0x94000000 | ((uint32_t)(callee - place.address + 4) >> 2 & 0x3ffffff)
		       : 0xd63f0020;
#endif

	memcpy(end - sizeof(word), &word, sizeof(word));
	return place;
}

#define NOTHING_ADDED UINT64_MAX

static uint64_t added_caller(struct caller_hint hint)
{
	uint64_t addresses[3 + CHAIN_ROOM] = { FAULT_ENTRY + INSIDE, LEAF, OUTER + INSIDE };
	struct address_chain chain = { addresses, 3 };

	chain_restore_callers(&chain, &(struct caller_hints){ .all[1] = hint }, name_at, NULL);
	cr_assert_eq(addresses[1], LEAF);
	cr_assert_eq(addresses[chain.count - 1], OUTER + INSIDE);
	return chain.count == 3 ? NOTHING_ADDED : addresses[2];
}

static uint64_t added_between(struct return_place frameless, struct return_place framed)
{
	return added_caller((struct caller_hint){ LEAF, frameless, framed });
}

Test(kernel_chain, one_direct_call_proves_a_caller)
{
	cr_expect_eq(added_between(after_call(CALLER, LEAF), after_call(OUTER, 0)),
		     CALLER + INSIDE);
	cr_expect_eq(added_between(after_call(CALLER, 0), after_call(OUTER, CALLER)),
		     CALLER + INSIDE);
}

Test(kernel_chain, stale_word_is_no_caller)
{
	const struct return_place no_call = { CALLER + INSIDE };

	cr_expect_eq(added_between(after_call(CALLER, 0), after_call(OUTER, LEAF)), NOTHING_ADDED);
	cr_expect_eq(added_between(after_call(CALLER, OUTER), after_call(OUTER, 0)), NOTHING_ADDED);
	cr_expect_eq(added_between(no_call, after_call(OUTER, 0)), NOTHING_ADDED);
}

Test(kernel_chain, doubt_is_an_unknown_frame)
{
#ifdef __x86_64__
	cr_expect_eq(added_between(after_call(CALLER, 0), after_call(OUTER, 0)), 0);
#endif
	cr_expect_eq(added_caller((struct caller_hint){ 0 }), 0);
}
