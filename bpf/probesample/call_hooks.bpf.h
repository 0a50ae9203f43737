/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* --calls: what the hooks on the callees do. Each gets its cookie: see call_tree.h. */
#pragma once

#include "probesample/call_tree.bpf.h"

/* The tree that a probe with this cookie belongs to, and its offset in that; or NULL. */
static __always_inline struct call_tree *find_tree(const struct pt_regs *regs, __u64 cookie,
						   __u64 *offset)
{
	struct call_tree *tree = NULL;
	struct thread_key thread;
	struct call_key key;

	identify_call(&key, regs, cookie);
	thread = thread_of(&key);
	if (settings.in_kernel && interrupt_trees) {
		tree = tree_of(&(struct thread_key){ thread.thread, 1 });
		if (tree && offset_in(tree, &key) > tree->largest_offset)
			tree = NULL;
	}
	tree = tree ?: tree_of(&thread);
	if (!tree)
		return NULL;
	*offset = offset_in(tree, &key);
	return *offset <= tree->largest_offset ? tree : NULL;
}

/* Returns whether the call is now open. */
static __always_inline bool enter_callee(const struct pt_regs *regs, __u64 cookie)
{
	__u64 offset;
	struct call_tree *tree = find_tree(regs, cookie, &offset);

	if (!tree)
		return false;
	tree->firings += settings.in_kernel;
	tree->next = (struct traced_call){ .value = error_among_arguments(regs),
					   .caller = return_address_of(regs, cookie),
					   .function = cookie & HOOK_FUNCTION_MASK };
	return find_caller(tree, offset, cookie & HOOK_MAY_REENTER) &&
	       append_call(tree, offset, probed_address(regs), false);
}

/* Any calls within it have lost their exits. `offset` is -1 if it is not known. */
static __noinline int close_function(struct call_tree *tree, __u64 function, __u64 offset,
				     __u64 result)
{
	__u32 level = tree->levels - 1;

#pragma nounroll
	for (int i = 0; i < LONGEST_TAIL_CHAIN; i++, level--) {
		const struct open_frame *frame = frame_at(tree, level);

		if (frame->root == level || (offset != -1ULL && frame->offset != offset))
			break;
		if (call_at(tree, frame->call)->function == function) {
			tree->levels = level + 1;
			return close_top(tree, result, bpf_ktime_get_ns()) + 1;
		}
	}
	return 0;
}

/* In user code this is on a return instruction, which any number of functions can end at. */
static __always_inline void leave_callee(const struct pt_regs *regs, __u64 cookie)
{
	__u64 offset, caller;
	struct call_tree *tree = find_tree(regs, cookie, &offset);

	if (!tree)
		return;
	tree->firings++;
	drop_deeper(tree, offset);
	if (settings.in_kernel) {
		close_function(tree, cookie & HOOK_FUNCTION_MASK, offset, regs->RESULT_FIELD);
		return;
	}
	caller = return_address_of(regs, cookie);
	if ((call_at(tree, top_of(tree)->call)->caller == caller || is_trampoline(caller) ||
	     (cookie & HOOK_IS_EARLY)) &&
	    unwind_tail_chain(tree, offset))
		close_top(tree, regs->RESULT_FIELD, bpf_ktime_get_ns());
}

/*
 * A session has a return only if its entry asked for one. That comes without a stack pointer where
 * fprobe rests on the function graph tracer, from Linux 6.14.
 */
static __always_inline void leave_session(const struct pt_regs *regs, __u64 cookie)
{
	struct thread_key thread = { bpf_get_current_task(), 1 };
	struct call_tree *tree = interrupt_trees ? tree_of(&thread) : NULL;

	if (tree && close_function(tree, cookie & HOOK_FUNCTION_MASK, -1ULL, regs->RESULT_FIELD))
		return;
	thread.process = 0;
	tree = tree_of(&thread);
	if (!tree)
		return;
	tree->firings++;
	close_function(tree, cookie & HOOK_FUNCTION_MASK, -1ULL, regs->RESULT_FIELD);
}

static __always_inline __u64 register_in(__u64 regs, __u64 word, __u64 none)
{
	__u64 value = 0;

	if (word != none)
		bpf_probe_read_kernel(&value, sizeof(value), (void *)(regs + word * sizeof(value)));
	return value;
}

static __always_inline void note_target(const struct pt_regs *regs, __u64 cookie)
{
	struct traced_call call = { .caller = probed_address(regs), .flags = TRACED_IS_TARGET };
	struct target_operand operand;
	__u64 offset, words;
	struct call_tree *tree = find_tree(regs, 0, &offset);

	if (!tree)
		return;
	tree->firings++;
	drop_deeper(tree, offset);
	if (tree->count >= TREE_WHOLE_CALLS) {
		call_at(tree, top_of(tree)->call)->flags |= TRACED_LACKS_TARGETS;
		return;
	}
	__builtin_memcpy(&operand, &cookie, sizeof(operand));
	words = pointer_as_number(regs);
	call.value = register_in(words, operand.base, OPERAND_NO_BASE) +
		     (register_in(words, operand.index, OPERAND_NO_INDEX) << operand.scale_shift) +
		     operand.displacement;
	if (operand.is_in_memory)
		read_stack(&call.value, call.value);
	tree->next = call;
	append_call(tree, offset, 0, false);
}
