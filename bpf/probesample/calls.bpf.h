/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * --return: the calls that have been entered, and have not yet returned.
 *
 * An entry stores its values in `open_calls`, under the stack pointer that the function was called
 * with. That value is back in the register at each of the function's exits, and at those of
 * whatever it tail-calls, so an exit finds its call whatever else has been entered or left in
 * between.
 *
 * A call that is left by an exception, a panic or longjmp passes no exit. That shows later: when
 * another call takes its place on the stack, when Go recovers from the panic, or when its thread
 * ends. For the last two, each thread's calls are linked, from the innermost in `innermost_calls`.
 * Coroutines can break that chain, which only leaves the rest of it unclassified.
 */
#pragma once

#include "map_access.bpf.h"
#include "probesample/return_places.bpf.h"

/* MAX_URETPROBE_DEPTH. Deeper than this, prepare_uretprobe() leaves the return address alone. */
#define URETPROBE_DEPTH 64
#define LONGEST_CHAIN 128
#define MOST_UNSEEN_RETURNS 8
/* More frames than the kernel's stack has when a task exits. */
#define EXIT_CALLERS 24
/* The most that a BPF trampoline puts on the stack before it calls a function. */
#define TRAMPOLINE_FRAME 256

struct call_counts call_counts;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct call_key);
	__type(value, struct open_call);
} open_calls SEC(".maps");

MAP_ACCESS(open_calls, struct open_call)

struct thread_key {
	/* A task, or a goroutine. */
	__u64 thread, process;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct thread_key);
	__type(value, struct call_key);
} innermost_calls SEC(".maps");

/* The start of Go's struct gobuf. */
struct go_context {
	__u64 stack_pointer, instruction_pointer, goroutine;
};

/* In call_tree.bpf.h. */
static void begin_tree(const struct call_key *key, __u64 caller, void *scratch);
static int release_tree(const struct thread_key *thread);
static int release_unwound_tree(const struct thread_key *thread, __u64 frame);

static __always_inline __u32 current_process(void)
{
	return settings.in_kernel ? 0 : bpf_get_current_pid_tgid() >> 32;
}

static __always_inline __u64 stack_pointer_at_entry(const struct pt_regs *regs, __u64 role)
{
	return regs->sp - (__s64)(__s32)(role >> ROLE_STACK_SHIFT);
}

/*
 * In user code the key names no thread, since a coroutine can return on another. Go moves a stack
 * to grow it, so there the key has the goroutine, and the distance from its stack's top.
 */
static __always_inline void identify_call(struct call_key *key, const struct pt_regs *regs,
					  __u64 role)
{
	__u64 goroutine = goroutine_register(regs);
	struct go_stack stack;

	*key = (struct call_key){ settings.in_kernel ? bpf_get_current_task() : 0,
				  stack_pointer_at_entry(regs, role), current_process(),
				  role & ROLE_SITE_MASK };
	if (settings.is_go && !bpf_probe_read_user(&stack, sizeof(stack), (void *)goroutine) &&
	    key->frame >= stack.low && key->frame < stack.high) {
		key->owner = goroutine;
		key->frame = stack.high - key->frame;
	}
}

static __always_inline struct thread_key thread_of(const struct call_key *key)
{
	return (struct thread_key){ key->owner ?: bpf_get_current_task(), key->process };
}

static __always_inline bool is_same_call(const struct call_key *a, const struct call_key *b)
{
	return a->frame == b->frame && a->site == b->site;
}

static __always_inline long read_stack(__u64 *word, __u64 address)
{
	return settings.in_kernel ? bpf_probe_read_kernel(word, sizeof(*word), (void *)address)
				  : bpf_probe_read_user(word, sizeof(*word), (void *)address);
}

static __always_inline __u64 return_address_of(const struct pt_regs *regs, __u64 role)
{
#ifdef __TARGET_ARCH_x86
	__u64 address;

	read_stack(&address, stack_pointer_at_entry(regs, role));
	return address;
#else
	return settings.in_kernel ? unsigned_kernel_address(regs->regs[30]) : regs->regs[30];
#endif
}

/* For a call that has ended without being seen to return. */
static __always_inline void count_ended(const struct open_call *call)
{
	count(call->may_be_missed && !call->has_return_place ? &call_counts.missed
							     : &call_counts.unwound);
}

/* Returns whether there was room. */
static __always_inline bool push_call(const struct call_key *key, struct open_call *call,
				      const struct open_call *replaced)
{
	struct thread_key thread = thread_of(key);
	struct call_key *innermost = bpf_map_lookup_elem(&innermost_calls, &thread);

	if (replaced && innermost && is_same_call(innermost, key))
		call->outer = replaced->outer;
	else
		call->outer = innermost ? *innermost : (struct call_key){ 0 };
	/* Replacing an entry needs no room. */
	if (bpf_map_update_elem(&open_calls, key, call, BPF_ANY)) {
		count(&call_counts.without_room);
		return false;
	}
	if (innermost)
		*innermost = *key;
	else
		bpf_map_update_elem(&innermost_calls, &thread, key, BPF_ANY);
	return true;
}

/* A tail call passes on the return address, which a uretprobe has made that of its trampoline. */
static __always_inline bool is_uretprobe_trampoline(__u64 address)
{
	return !settings.in_kernel && bpf_core_field_exists(current_task()->utask) &&
	       address == BPF_CORE_READ(current_task(), mm, uprobes_state.xol_area, vaddr);
}

/* Whether a loop or a tail call has led the open call back to its entry. */
static __always_inline bool is_reentry(const struct open_call *open, __u64 return_address,
				       __u64 role)
{
	return open->is_reentering ||
	       ((role & ROLE_MAY_REENTER) && open->return_address == return_address) ||
	       ((role & ROLE_REPLACES_ADDRESS) && is_uretprobe_trampoline(return_address));
}

/* `call->hit` has been filled. */
static __always_inline void open_call(struct open_call *call, const struct pt_regs *regs,
				      __u64 role)
{
	struct site_counts *counts = counts_of(role & ROLE_SITE_MASK);
	struct open_call *replaced;
	struct call_key key;

	identify_call(&key, regs, role);
	call->return_address = return_address_of(regs, role);
	call->may_be_missed = settings.in_kernel || (role & ROLE_MAY_BE_MISSED);
	call->has_replaced_address = (role & ROLE_REPLACES_ADDRESS) != 0;
	if (settings.is_go && settings.reads_after)
		bpf_probe_read_user(&call->stack, sizeof(call->stack), (void *)key.owner);
	replaced = bpf_map_lookup_elem(&open_calls, &key);
	if (replaced && is_reentry(replaced, call->return_address, role)) {
		replaced->is_reentering = false;
		return;
	}
	if (!counts)
		return;
	count(&counts->entered);
	if (!settings.in_kernel && call->has_replaced_address &&
	    bpf_core_field_exists(current_task()->utask) &&
	    BPF_CORE_READ(current_task(), utask, depth) >= URETPROBE_DEPTH) {
		count(&call_counts.missed);
		return;
	}
	if (replaced)
		count_ended(replaced);
	if (settings.has_return_places && (role & ROLE_MAY_BE_MISSED))
		call->has_return_place =
			check_return_place(role & ROLE_SITE_MASK, call->return_address);
	if (push_call(&key, call, replaced) && settings.call_depth)
		begin_tree(&key, call->return_address, &call->hit);
}

/*
 * With someone's fexit program on a kernel function, its body is called from a trampoline, so its
 * exits have a lower stack pointer than its entry had.
 */
static __always_inline struct open_call *find_call_above(struct call_key *key)
{
	struct thread_key thread = thread_of(key);
	const struct call_key *innermost = bpf_map_lookup_elem(&innermost_calls, &thread);

	if (!innermost || innermost->site != key->site ||
	    innermost->frame - key->frame > TRAMPOLINE_FRAME)
		return NULL;
	key->frame = innermost->frame;
	return bpf_map_lookup_elem(&open_calls, key);
}

/* The thread's innermost call of this site. Any within it have returned unseen. */
static __always_inline struct open_call *find_innermost_call(struct call_key *key)
{
	struct thread_key thread = thread_of(key);
	const struct call_key *next = bpf_map_lookup_elem(&innermost_calls, &thread);
	struct open_call *call;

#pragma nounroll
	for (int i = 0; next && i < MOST_UNSEEN_RETURNS; i++, next = &call->outer) {
		call = bpf_map_lookup_elem(&open_calls, next);
		if (!call)
			break;
		if (next->site == key->site) {
			key->frame = next->frame;
			return call;
		}
	}
	return NULL;
}

/*
 * For a probe after a call instruction, which a jump can lead to as well, as from a catch block.
 * Only a return leaves the return address below the stack pointer, or in arm64's link register.
 */
static __always_inline bool has_just_returned(const struct open_call *call,
					      const struct pt_regs *regs, __u64 role)
{
	const __u64 without_signature = (1ULL << 48) - 1;
	__u64 distance = probed_address(regs) - call->return_address;

	/* On x86, a kprobe's instruction pointer is one byte past its address. */
	if (settings.in_kernel)
		return distance <= 1;
	return distance <= RETURN_PLACE_REACH &&
	       !((return_address_of(regs, role) ^ call->return_address) & without_signature);
}

/* Sets `key`, and returns the call that this probe belongs to; or NULL. */
static __always_inline struct open_call *find_call(struct call_key *key, const struct pt_regs *regs,
						   __u64 role)
{
	struct open_call *call;

	identify_call(key, regs, role);
	if (role & ROLE_IS_LINKED)
		return find_innermost_call(key);
	call = bpf_map_lookup_elem(&open_calls, key);
	if (role & ROLE_IN_CALLER)
		return call && has_just_returned(call, regs, role) ? call : NULL;
	/* A direct call of the tail-called function may be where an unwound call was. */
	if (role & ROLE_IN_CALLEE)
		return call && (settings.in_kernel ||
				call->return_address == return_address_of(regs, role))
			       ? call
			       : NULL;
	return call || !settings.in_kernel ? call : find_call_above(key);
}

/*
 * Go adjusts the pointers into a stack that it moves, and after() reads through our copies of them.
 */
static __always_inline void follow_moved_stack(struct open_call *call, __u64 goroutine)
{
	__u64 *words = (__u64 *)call->hit.args;
	struct go_stack now;

	if (bpf_probe_read_user(&now, sizeof(now), (void *)goroutine))
		return;
	for (int i = 0; i < PROBESAMPLE_WORDS; i++)
		if (words[i] - call->stack.low < call->stack.high - call->stack.low)
			words[i] += now.high - call->stack.high;
}

/* The call's memory may be reused as soon as this has deleted it. */
static __always_inline void close_call(const struct call_key *key, const struct open_call *call,
				       bool is_innermost)
{
	struct thread_key thread = thread_of(key);
	struct call_key *innermost = bpf_map_lookup_elem(&innermost_calls, &thread);

	if (innermost && (is_same_call(innermost, key) || is_innermost))
		*innermost = call->outer;
	bpf_map_delete_elem(&open_calls, key);
}

/* The thread is exiting. For kernel code, `callers` is its call chain. */
static __always_inline bool has_ended_earlier(const struct call_key *key,
					      const struct open_call *call, const __u64 *callers)
{
	__u64 word = call->return_address;

	if (settings.in_kernel) {
		for (int i = 0; i < EXIT_CALLERS; i++)
			if (callers[i] == call->return_address)
				return false;
		return true;
	}
#ifdef __TARGET_ARCH_x86
	/* With a uretprobe, the stack does not have the original address. */
	if (!call->has_replaced_address && read_stack(&word, key->frame))
		return false;
#endif
	return word != call->return_address;
}

static __always_inline int close_calls_of_task(void *context)
{
	struct thread_key thread = { bpf_get_current_task(), current_process() };
	const struct call_key *innermost = bpf_map_lookup_elem(&innermost_calls, &thread);
	int most = settings.in_kernel ? EXIT_CALLERS : LONGEST_CHAIN;
	__u64 callers[EXIT_CALLERS] = { 0 };
	struct call_key key;

	if (settings.call_depth)
		release_tree(&thread);
	if (!innermost)
		return 0;
	bpf_get_stack(context, callers, sizeof(callers), 0);
	key = *innermost;
	bpf_map_delete_elem(&innermost_calls, &thread);
#pragma nounroll
	for (int i = 0; i < most && target_state.live; i++) {
		const struct open_call *call = bpf_map_lookup_elem(&open_calls, &key);
		struct call_key outer;

		if (!call)
			break;
		if (has_ended_earlier(&key, call, callers))
			count_ended(call);
		outer = call->outer;
		bpf_map_delete_elem(&open_calls, &key);
		key = outer;
	}
	return 0;
}

/* Before Linux 6.16, the task has already let go of its memory here: see do_exit(). */
SEC("raw_tp/sched_process_exit")
int close_calls_at_exit(void *context)
{
	return close_calls_of_task(context);
}

SEC("kprobe/do_exit")
int close_calls_before_exit(void *context)
{
	return close_calls_of_task(context);
}

/* At runtime.recovery's call of gogo(), whose argument is the frame that has recovered. */
SEC("kprobe")
int close_panicked_calls(struct pt_regs *regs)
{
	struct thread_key thread = { .process = current_process() };
	struct call_key *innermost;
	struct go_context resumed;
	struct go_stack stack;
	__u64 argument;

	if (bpf_probe_read_user(&argument, sizeof(argument),
				(void *)regs->sp + GO_STACK_ARGUMENTS) ||
	    bpf_probe_read_user(&resumed, sizeof(resumed), (void *)argument) ||
	    bpf_probe_read_user(&stack, sizeof(stack), (void *)resumed.goroutine))
		return 0;
	thread.thread = resumed.goroutine;
	if (settings.call_depth)
		release_unwound_tree(&thread, stack.high - resumed.stack_pointer);
	innermost = bpf_map_lookup_elem(&innermost_calls, &thread);
#pragma nounroll
	for (int i = 0; innermost && i < LONGEST_CHAIN && target_state.live; i++) {
		struct call_key key = *innermost;
		const struct open_call *call = bpf_map_lookup_elem(&open_calls, &key);

		if (!call || key.frame < stack.high - resumed.stack_pointer)
			break;
		count_ended(call);
		*innermost = call->outer;
		bpf_map_delete_elem(&open_calls, &key);
	}
	return 0;
}
