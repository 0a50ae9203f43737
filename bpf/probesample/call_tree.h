/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* --calls: the calls beneath a sampled call, as BPF collects them. See call_tree.bpf.h. */
#pragma once

#include "shared.h"

#define TREE_MAX_DEPTH 32
/* Sampled calls can be within one another, and then share a tree. A power of two. */
#define TREE_MAX_OPEN 128
/* With the hit and a stack, a tree must fit in one perf sample. */
#define TREE_MAX_CALLS 1200
/* Past so many calls, short ones are folded; and past the second number, all but the longest. */
#define TREE_WHOLE_CALLS 900
#define TREE_TIGHT_CALLS 1120
/* How many threads can be in a sampled call at once. */
#define TREE_COUNT 512

enum traced_flag {
	TRACED_HAS_RETURNED = 1,
	TRACED_IS_TAIL_CALL = 2,
	/* An indirect call whose target has no hook. Only `value`, the target, is known. */
	TRACED_IS_TARGET = 4,
	/* It stands for `count` calls, without what they called. */
	TRACED_IS_FOLDED = 8,
	/* It returned an error that it had been given as an argument. */
	TRACED_PASSES_ERROR = 16,
	/* The tree was too full to look at its indirect calls. */
	TRACED_LACKS_TARGETS = 32,
};

/*
 * A tree is an array of these, in preorder. One more follows, whose `count` is of the probes fired.
 */
struct traced_call {
	__u64 start_ns, duration_ns;
	/* The result's register. Until the return, the first argument that could be an error. */
	__u64 value;
	/* The return address, or that of the indirect call. */
	__u64 caller;
	/* Unless it is folded: how many of the calls that it made found no room. */
	__u32 count;
	__u16 function;
	__u8 level, flags;
};
ASSERT_SIZE(struct traced_call, 40);

/*
 * A hook's cookie. It has the function's index, and in its upper half how far the stack pointer has
 * moved since the entry. An exit in user code has its own number in place of the index.
 */
#define HOOK_FUNCTION_MASK 0xffff
/* An entry that a loop leads back to, within one call. */
#define HOOK_MAY_REENTER (1 << 16)
/* Added by the site code of a kprobe session. */
#define HOOK_AT_RETURN_SHIFT 17
/* An exit's hook that comes before the return address has been loaded. */
#define HOOK_IS_EARLY (1 << 18)
#define HOOK_OFFSET_SHIFT 32

/*
 * For an indirect call, the cookie tells its operand instead. Registers go by their pt_regs word.
 */
struct target_operand {
	__u16 number;
	__u8 base, index : 5, scale_shift : 2, is_in_memory : 1;
	__s32 displacement;
};
ASSERT_SIZE(struct target_operand, 8);
#define OPERAND_NO_BASE 0xff
#define OPERAND_NO_INDEX 31

/* Firings are counted by the function's index, or by the number of an exit or indirect call. */
#define HOOK_COUNTER_OF_FUNCTION(index) (index)
#define HOOK_COUNTER_OF_PLACE(number) (HOOK_FUNCTION_MASK + 1 + (number))
#define HOOK_COUNTERS (2UL * (HOOK_FUNCTION_MASK + 1))

/* Where the kernel's return probes make a function return to. */
#define TREE_TRAMPOLINES 2
