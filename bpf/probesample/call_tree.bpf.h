/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * --calls: builds the tree of calls beneath a sampled one, the root.
 *
 * A root's entry takes a tree from `free_trees` for its thread. The hooks on its callees append to
 * that, and do nothing in a thread that has none. At the root's return the tree is sent along with
 * the hit, if that is kept, and is then given back.
 *
 * The open calls are known by their offset from the root on the stack. Each probe first drops those
 * that are deeper than itself, so an exit that was missed or unwound leaves only its own call
 * without a result. An interrupt runs on another stack, and so has no offset. A root within an
 * interrupt has a tree of its own.
 */
#pragma once

#include "probesample/calls.bpf.h"
#include "probesample/recording.bpf.h"

#define LARGEST_USER_STACK (1U << 28)
#define INTERRUPT_STACK_SIZE 16384
#define LONGEST_TAIL_CHAIN 8
#define FOLDED_SIBLINGS 12
/* How far an entry's probe can be from the function's start. */
#define LONGEST_PROLOGUE 48

struct open_frame {
	__u32 offset;
	__u16 call;
	/* The level of the innermost root, which may be its own. */
	__u8 root;
	/* The level of the first call in its chain of tail calls, within that root. */
	__u8 chain;
	/* The tree's, when the call began. */
	__u64 firings;
};

struct call_tree {
	__u64 root_frame, largest_offset;
	__u32 count, levels;
	/* The innermost open call is a root that is being sampled. */
	__u64 is_returning;
	/* Of hooks. In user code, only of those that are stepped: most entries are not. */
	__u64 firings;
	/* The call that is about to be appended. BPF's stack has no room for it. */
	struct traced_call next;
	struct open_frame open[TREE_MAX_OPEN];
	struct traced_call calls[TREE_MAX_CALLS + 1];
	/* The hit, its return address and its hints go right after the last call. */
	struct hinted_sample room_for_hit;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct call_tree);
} trees SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_STACK);
	__uint(max_entries, 1);
	__type(value, __u32);
} free_trees SEC(".maps");

/* In the kernel, `process` is 1 for the tree of an interrupt. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct thread_key);
	__type(value, __u32);
} thread_trees SEC(".maps");

/* Spares the hooks a second lookup. */
__u64 interrupt_trees;

static __always_inline struct call_tree *tree_of(const struct thread_key *thread)
{
	const __u32 *index = bpf_map_lookup_elem(&thread_trees, thread);

	return index ? bpf_map_lookup_elem(&trees, index) : NULL;
}

static __always_inline struct thread_key tree_key_of_root(const struct call_key *key)
{
	struct thread_key thread = thread_of(key);

	if (settings.in_kernel)
		thread.process = !is_on_task_stack(key->frame);
	return thread;
}

static __noinline int release_tree(const struct thread_key *thread)
{
	const __u32 *found = bpf_map_lookup_elem(&thread_trees, thread);
	__u32 index;

	if (!found)
		return 0;
	index = *found;
	if (bpf_map_delete_elem(&thread_trees, thread))
		return 0;
	if (settings.in_kernel && thread->process)
		__sync_fetch_and_add(&interrupt_trees, -1);
	bpf_map_push_elem(&free_trees, &index, 0);
	return 0;
}

/* Go goes on at this distance from the top of the goroutine's stack. */
static __noinline int release_unwound_tree(const struct thread_key *thread, __u64 frame)
{
	const struct call_tree *tree = tree_of(thread);

	return tree && tree->root_frame >= frame ? release_tree(thread) : 0;
}

static __always_inline struct open_frame *frame_at(struct call_tree *tree, __u64 level)
{
	OPAQUE(level);
	return &tree->open[level % TREE_MAX_OPEN];
}

static __always_inline struct open_frame *top_of(struct call_tree *tree)
{
	return frame_at(tree, *(volatile __u32 *)&tree->levels - 1);
}

/* An index past the end gives the first. */
static __always_inline struct traced_call *call_at(struct call_tree *tree, __u64 index)
{
	__u64 limited = index & 0xffff;

	OPAQUE(limited);
	return &tree->calls[limited < TREE_MAX_CALLS ? limited : 0];
}

/* In Go a frame is a distance from the top of its stack, and otherwise an address. */
static __always_inline __u64 offset_in(const struct call_tree *tree, const struct call_key *key)
{
	return settings.is_go && key->owner ? key->frame - tree->root_frame
					    : tree->root_frame - key->frame;
}

/* Drops the open calls that are deeper than `offset`. They are in order, so this bisects. */
static __always_inline void drop_deeper(struct call_tree *tree, __u64 offset)
{
	__u64 levels = tree->levels, last = 0;

	if (top_of(tree)->offset <= offset)
		return;
#pragma unroll
	for (__u64 step = TREE_MAX_OPEN / 2; step; step /= 2) {
		__u64 is_past = (levels - 1 - (last + step)) |
				(offset - frame_at(tree, last + step)->offset);

		OPAQUE(is_past);
		last += step & ((is_past >> 63) - 1);
	}
	tree->levels = last + 1;
}

static __always_inline bool is_error(__u64 value)
{
	return (__u32)value >= (__u32)-MAX_ERRNO;
}

/* Merges the call, which has just returned, with an earlier one of the same function. */
static __noinline int fold(struct call_tree *tree, __u32 index, __u64 now)
{
	struct traced_call *call = call_at(tree, index);
	bool is_tight = index >= TREE_TIGHT_CALLS;

	if (call->duration_ns > (now - tree->calls[0].start_ns) >> (is_tight ? 2 : 6) ||
	    (!is_tight && is_error(call->value)))
		return 0;
	call->flags |= TRACED_IS_FOLDED;
	call->count = 1;
	tree->count = index + 1;
#pragma nounroll
	for (__u32 back = 1; back <= FOLDED_SIBLINGS; back++) {
		struct traced_call *sibling = call_at(tree, index - back);

		if (!(sibling->flags & TRACED_IS_FOLDED) || sibling->level != call->level)
			break;
		if (sibling->function == call->function) {
			sibling->count++;
			sibling->duration_ns += call->duration_ns;
			tree->count = index;
			return 0;
		}
	}
	if (is_tight) {
		call_at(tree, top_of(tree)->call)->count++;
		tree->count = index;
	}
	return 0;
}

static __always_inline void set_result(struct traced_call *call, __u64 result, __u64 now)
{
	if (call->value && (__u32)call->value == (__u32)result)
		call->flags |= TRACED_PASSES_ERROR;
	call->flags |= TRACED_HAS_RETURNED;
	call->value = result;
	call->duration_ns = now - call->start_ns;
}

/* The innermost open call, which is not the outermost, has returned. */
static __noinline int close_top(struct call_tree *tree, __u64 result, __u64 now)
{
	__u32 index = top_of(tree)->call;

	set_result(call_at(tree, index), result, now);
	tree->levels--;
	return index < TREE_WHOLE_CALLS ? 0 : fold(tree, index, now);
}

static __always_inline bool top_is_root(struct call_tree *tree)
{
	return top_of(tree)->root == tree->levels - 1;
}

/*
 * Makes the first call of the tail calls at this offset the innermost, if that is no root. User
 * space gives its result to the others.
 */
static __always_inline bool unwind_tail_chain(struct call_tree *tree, __u64 offset)
{
	if (top_of(tree)->offset != offset || top_is_root(tree))
		return false;
	tree->levels = top_of(tree)->chain + 1;
	return true;
}

static __always_inline bool is_trampoline(__u64 address)
{
	if (!settings.in_kernel)
		return is_uretprobe_trampoline(address);
	return address == settings.trampolines[0] || address == settings.trampolines[1];
}

static __always_inline __u64 error_among_arguments(const struct pt_regs *regs)
{
	__u64 arguments[6], found = 0;

	copy_argument_registers(arguments, regs);
#pragma unroll
	for (int i = 5; i >= 0; i--) {
		/* All ones if it is an error. */
		__u64 mask = (__u64)(__u32)(-MAX_ERRNO - 1) - (__u32)arguments[i];

		OPAQUE(mask);
		mask = (__u64)((__s64)mask >> 63);
		found = (found & ~mask) | (arguments[i] & mask);
	}
	return found;
}

/* Makes the caller of `tree->next` the innermost open call. False if that is no new call. */
static __always_inline bool find_caller(struct call_tree *tree, __u64 offset, bool may_reenter)
{
	struct traced_call *call = &tree->next;
	const struct traced_call *other;

	drop_deeper(tree, offset);
	if (top_of(tree)->offset != offset)
		return true;
	other = call_at(tree, top_of(tree)->call);
	if (other->function != call->function &&
	    (other->caller == call->caller || is_trampoline(call->caller))) {
		call->flags = TRACED_IS_TAIL_CALL;
		call->caller = other->caller;
		return true;
	}
	if (!offset ||
	    (may_reenter && other->function == call->function && other->caller == call->caller))
		return false;
	drop_deeper(tree, offset - 1);
	return true;
}

/* Returns whether `tree->next` is now open. `address` is that of its probe. */
static __noinline int append_call(struct call_tree *tree, __u64 offset, __u64 address, bool is_root)
{
	struct traced_call *call = &tree->next;
	__u32 level = tree->levels, index = tree->count;
	struct open_frame caller = *top_of(tree);
	const struct traced_call *last = call_at(tree, index - 1);

	if (!is_root && level - caller.root > settings.call_depth)
		return false;
	if ((last->flags & TRACED_IS_TARGET) && last->level == level &&
	    address - last->value < LONGEST_PROLOGUE)
		index--;
	if (index >= TREE_MAX_CALLS || level >= TREE_MAX_OPEN) {
		call_at(tree, caller.call)->count++;
		return false;
	}
	call->level = level;
	call->start_ns = bpf_ktime_get_ns();
	*call_at(tree, index) = *call;
	tree->count = index + 1;
	if (call->flags & TRACED_IS_TARGET)
		return false;
	*frame_at(tree, level) =
		(struct open_frame){ offset, index, is_root ? level : caller.root,
				     (call->flags & TRACED_IS_TAIL_CALL) && caller.root != level - 1
					     ? caller.chain
					     : level,
				     tree->firings };
	tree->levels = level + 1;
	return true;
}

static __always_inline struct call_tree *take_tree(const struct thread_key *thread)
{
	struct call_tree *tree;
	__u32 index;

	if (bpf_map_pop_elem(&free_trees, &index))
		return NULL;
	tree = bpf_map_lookup_elem(&trees, &index);
	if (!tree || bpf_map_update_elem(&thread_trees, thread, &index, BPF_NOEXIST)) {
		bpf_map_push_elem(&free_trees, &index, 0);
		return NULL;
	}
	if (settings.in_kernel && thread->process)
		count(&interrupt_trees);
	return tree;
}

static __always_inline void plant(struct call_tree *tree, const struct call_key *key, __u64 caller,
				  bool in_interrupt)
{
	tree->root_frame = key->frame;
	tree->largest_offset = !settings.in_kernel ? LARGEST_USER_STACK
			       : in_interrupt
				       ? key->frame % INTERRUPT_STACK_SIZE
				       : key->frame - (__u64)BPF_CORE_READ(current_task(), stack);
	tree->count = tree->levels = 1;
	tree->is_returning = tree->firings = 0;
	tree->open[0] = (struct open_frame){ 0 };
	tree->calls[0] =
		(struct traced_call){ bpf_ktime_get_ns(), .caller = caller, .function = key->site };
}

/* Returns whether a root has become a call in this tree, or has found no room in it. */
static __always_inline bool join_tree(struct call_tree *tree, const struct call_key *key,
				      __u64 caller)
{
	__u64 offset = offset_in(tree, key);

	tree->next = (struct traced_call){ .caller = caller, .function = key->site };
	/* A tree whose root lies no higher on the stack is left from a call that was unwound. */
	if (offset > tree->largest_offset || !find_caller(tree, offset, false))
		return false;
	append_call(tree, offset, 0, true);
	return true;
}

/* A root has been entered. Its site's index is also that of its function. */
static __always_inline void begin_tree(const struct call_key *key, __u64 caller, void *scratch)
{
	struct thread_key *thread = scratch;
	struct call_tree *tree;

	*thread = tree_key_of_root(key);
	tree = tree_of(thread);
	if (tree && join_tree(tree, key, caller))
		return;
	tree = tree ?: take_tree(thread);
	if (tree)
		plant(tree, key, caller, thread->process);
}

/* A root returns. Leaves it as the innermost open call, for send_tree() and end_tree(). */
static __noinline int return_to_root(const struct call_key *key, __u64 result)
{
	struct thread_key thread = tree_key_of_root(key);
	struct call_tree *tree = tree_of(&thread);
	__u64 offset = tree ? offset_in(tree, key) : 0, level;

	if (!tree || offset > tree->largest_offset)
		return 0;
	drop_deeper(tree, offset);
	level = top_of(tree)->root;
	/* Two roots of which one tail-calls the other return at one instruction, in any order. */
	if (level && call_at(tree, frame_at(tree, level)->call)->function != key->site)
		level = frame_at(tree, level - 1)->root;
	if (frame_at(tree, level)->offset != offset ||
	    call_at(tree, frame_at(tree, level)->call)->function != key->site)
		return 0;
	tree->levels = level + 1;
	tree->is_returning = true;
	set_result(call_at(tree, top_of(tree)->call), result, bpf_ktime_get_ns());
	return 0;
}

static __always_inline long output_tree(void *context, struct call_tree *tree, __u64 count,
					__u64 firings, const void *hit)
{
	__u64 hit_size = settings.sample_size + sizeof(__u64);

	OPAQUE(count);
	if (count > TREE_MAX_CALLS)
		return -1;
	tree->calls[count++].count = firings;
	bpf_probe_read_kernel(&tree->calls[count], hit_size, hit);
	if (settings.sends_caller_hints) {
		take_caller_hints((void *)&tree->calls[count] + hit_size,
				  (const void *)pointer_as_number(context));
		hit_size += sizeof(struct caller_hints);
	}
	return bpf_perf_event_output(context, &samples, BPF_F_CURRENT_CPU, tree->calls,
				     count * sizeof(struct traced_call) + hit_size);
}

/*
 * Sends the root's calls and then the hit, or returns NO_TREE. The verifier wants the calls at the
 * start of a tree, so those of an inner root are copied to a spare one.
 */
static __noinline long send_tree(void *context, const struct call_key *key, const void *hit)
{
	struct thread_key thread = tree_key_of_root(key);
	struct call_tree *tree = tree_of(&thread), *spare;
	__u64 first, count;
	__u32 index;
	long err = -1;

	if (tree && tree->is_returning && tree->levels == 1)
		return output_tree(context, tree, tree->count, tree->firings, hit);
	if (!tree || !tree->is_returning || bpf_map_pop_elem(&free_trees, &index))
		return NO_TREE;
	first = top_of(tree)->call;
	count = tree->count - first;
	spare = bpf_map_lookup_elem(&trees, &index);
	OPAQUE(count);
	if (spare && count <= TREE_MAX_CALLS) {
		bpf_probe_read_kernel(spare->calls, count * sizeof(struct traced_call),
				      call_at(tree, first));
		err = output_tree(context, spare, count, tree->firings - top_of(tree)->firings,
				  hit);
	}
	bpf_map_push_elem(&free_trees, &index, 0);
	return err;
}

static __noinline int end_tree(const struct call_key *key)
{
	struct thread_key thread = tree_key_of_root(key);
	struct call_tree *tree = tree_of(&thread);
	struct traced_call *root;
	__u32 index;

	if (!tree || !tree->is_returning)
		return 0;
	tree->is_returning = false;
	if (tree->levels == 1)
		return release_tree(&thread);
	index = top_of(tree)->call;
	root = call_at(tree, index);
	tree->levels--;
	tree->firings += 1 + settings.in_kernel;
	/* In the kernel, whatever has tail-called it has a return probe of its own. */
	if (!settings.in_kernel && unwind_tail_chain(tree, offset_in(tree, key))) {
		index = top_of(tree)->call;
		set_result(call_at(tree, index), root->value, root->start_ns + root->duration_ns);
		tree->levels--;
	}
	return index < TREE_WHOLE_CALLS ? 0 : fold(tree, index, root->start_ns + root->duration_ns);
}
