// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The template programs that handle a probe hit: count it, filter it, and pass it to the sink. The
 * "site code", which fetches values and evaluates -f, is generated per site by expr/emit.c, and
 * attach/programs.c links it into a copy of the template.
 */
#include "probesample/aggregate.bpf.h"
#include "probesample/call_hooks.bpf.h"
#include "probesample/calls.bpf.h"
#include "probesample/faults.bpf.h"
#include "probesample/hook_costs.bpf.h"
#include "probesample/processes.bpf.h"
#include "probesample/recording.bpf.h"

/* For --max-overhead: how often a probe fired on each CPU, in any task, targeted or not. */
__u64 fired[FIRED_COUNTERS * FIRED_STRIDE];

/* The process that guards the probed files. Its hits are our own too. */
__u32 guard_pid;

/* Tracepoint hits that came while one of these programs was running on the same CPU. */
__u64 nested_hits;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} tracepoint_depth SEC(".maps");

/* Sets up a call's two arguments. User space replaces "r0 = number" with the call itself. */
#define CALL_PLACEHOLDER(number, first, second)                                                    \
	({                                                                                         \
		__u64 result;                                                                      \
		__asm__ volatile("r1 = %1; r2 = %2; r0 = %3; %0 = r0"                              \
				 : "=r"(result)                                                    \
				 : "r"(first), "r"(second), "i"(number)                            \
				 : "r0", "r1", "r2", "r3", "r4", "r5", "memory");                  \
		result;                                                                            \
	})

static __always_inline void count_firing(void)
{
	if (settings.counts_firings)
		count(&fired[(__u64)(bpf_get_smp_processor_id() % FIRED_COUNTERS) * FIRED_STRIDE]);
}

/* An interrupt's hit is not our own, although it comes while we are the current task. */
static __always_inline bool is_own_hit(void *context, bool is_tracepoint)
{
	__u32 pid = target_settings.by_id ? 0 : current_pid();

	if (!pid || (pid != settings.recorder_pid && pid != guard_pid))
		return false;
	if (is_tracepoint)
		return is_on_task_stack(pointer_as_number(context));
	return !settings.in_kernel || is_on_task_stack(((struct pt_regs *)context)->sp);
}

static __always_inline bool is_watched(void *context, bool is_tracepoint)
{
	return target_is_still_current(settings.has_pid_links && !is_tracepoint) &&
	       !is_own_hit(context, is_tracepoint);
}

static __always_inline void describe_task(struct probesample_hit *hit)
{
	hit->pid = current_pid();
	hit->tid = current_tid();
	hit->cpu = bpf_get_smp_processor_id();
	/* See struct record_header. */
	hit->reserved = RECORD_HIT;
	bpf_get_current_comm(hit->comm, sizeof(hit->comm));
}

static __always_inline int dispatch_hit(void *context, struct probesample_hit *hit, __u64 verdict,
					bool per_thread, const struct call_key *key,
					__u64 return_address, bool has_registers)
{
	struct site_counts *counts;

	/* An unpatched template, which --max-overhead times, gets the placeholder's number. */
	if (verdict > VERDICT_UNKNOWN)
		return 0;
	// NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the site code has set it
	counts = counts_of(hit->site);
	if (!counts)
		return 0;
	count(&counts->hits);
	if (verdict == VERDICT_UNKNOWN)
		count(&counts->unknown);
	if (verdict != VERDICT_YES)
		return 0;
	if (!settings.reads_task_fields && settings.sink == SINK_RECORDING)
		describe_task(hit);
	if (settings.has_user_filter && !(__u32)CALL_PLACEHOLDER(PLACEHOLDER_USER_FILTER, hit, 0L))
		return 0;
	count(&counts->matched);
	switch ((enum sink_id)settings.sink) {
	case SINK_RECORDING:
		add_to_recording(context, hit, counts, per_thread, key, return_address,
				 has_registers);
		break;
	case SINK_AGGREGATE:
		add_to_aggregate(hit, counts);
		break;
	}
	return 0;
}

static __always_inline int take_hit(void *context, bool per_thread, bool is_tracepoint)
{
	struct probesample_hit hit;

	count_firing();
	if (!is_watched(context, is_tracepoint))
		return 0;
	if (settings.reads_task_fields)
		describe_task(&hit);
	return dispatch_hit(context, &hit, CALL_PLACEHOLDER(PLACEHOLDER_SITE_CODE, context, &hit),
			    per_thread, NULL, 0, !is_tracepoint);
}

static __always_inline int on_hit(struct pt_regs *regs, bool per_thread)
{
	return take_hit(regs, per_thread, false);
}

/*
 * Before Linux 6.1 (commit 05b24ff9b2cf), __bpf_trace_run() lets a program recurse. One on
 * page_fault_kernel that reads a bad pointer would do so until the stack overflows.
 */
static __always_inline int on_tracepoint(void *arguments, bool per_thread)
{
	__u32 first = 0, *depth = NULL;

	if (settings.needs_recursion_guard) {
		depth = bpf_map_lookup_elem(&tracepoint_depth, &first);
		if (!depth || *depth) {
			count(&nested_hits);
			return 0;
		}
		*depth = 1;
	}
	take_hit(arguments, per_thread, true);
	if (depth)
		*depth = 0;
	return 0;
}

static __always_inline __u64 role_of_probe(struct pt_regs *regs)
{
	return CALL_PLACEHOLDER(PLACEHOLDER_SITE_CODE, regs, 0L);
}

/* At an exit of the function, or after its return. */
static __always_inline int on_return(struct pt_regs *regs, bool per_thread)
{
	struct {
		struct probesample_hit hit;
		/* Room for the return address, even if every value is in use. */
		__u64 spare;
	} sample;
	__u64 role = role_of_probe(regs), return_address;
	struct open_call *call;
	struct call_key key;

	/* A session's result at the entry says whether to leave the return address alone. */
	if (settings.has_sessions && (role & ROLE_REPLACES_ADDRESS) &&
	    bpf_get_func_ip(regs) == probed_address(regs))
		return !is_watched(regs, false);
	count_firing();
	call = target_state.live ? find_call(&key, regs, role) : NULL;
	if (!call)
		return 0;
	if (settings.is_go && settings.reads_after)
		follow_moved_stack(call, key.owner);
	bpf_probe_read_kernel(&sample.hit, sizeof(sample.hit), &call->hit);
	return_address = role & (ROLE_REPLACES_ADDRESS | (settings.in_kernel ? 0 : ROLE_IN_CALLER))
				 ? 0
				 : call->return_address;
	close_call(&key, call, role & ROLE_IS_LINKED);
	if (settings.call_depth)
		return_to_root(&key, regs->RESULT_FIELD);
	if (settings.reads_task_fields)
		describe_task(&sample.hit);
	dispatch_hit(regs, &sample.hit, CALL_PLACEHOLDER(PLACEHOLDER_SITE_CODE, regs, &sample.hit),
		     per_thread, &key, return_address, true);
	return settings.call_depth ? end_tree(&key) : 0;
}

SEC("kprobe")
int enter_call(struct pt_regs *regs)
{
	struct open_call call;

	count_firing();
	if (!is_watched(regs, false))
		return 0;
	__builtin_memset(&call.stack, 0,
			 sizeof(call) - __builtin_offsetof(struct open_call, stack));
	describe_task(&call.hit);
	if (CALL_PLACEHOLDER(PLACEHOLDER_SITE_CODE, regs, &call.hit) == VERDICT_YES)
		open_call(&call, regs, role_of_probe(regs));
	return 0;
}

/*
 * At a call or a tail call. Another library can supply the function that a tail call through the
 * GOT reaches. So from that jump until the call arrives in a function whose exits are probed, its
 * return can be missed.
 */
SEC("kprobe")
int follow_call(struct pt_regs *regs)
{
	__u64 role = role_of_probe(regs);
	struct open_call *call;
	struct call_key key;

	count_firing();
	call = find_call(&key, regs, role);
	if (!call)
		return 0;
	if (role & ROLE_CALLS_AGAIN) {
		count_ended(call);
		close_call(&key, call, false);
	} else if (role & ROLE_REENTERS) {
		call->is_reentering = true;
	} else {
		call->may_be_missed = (role & (ROLE_DEPARTS | ROLE_MAY_BE_MISSED)) != 0;
	}
	return 0;
}

/* For the hooks of --calls, the site code gives their cookie. */
static __always_inline __u64 fire_hook(struct pt_regs *regs, bool is_numbered)
{
	__u64 cookie = role_of_probe(regs);
	__u32 index = cookie & HOOK_FUNCTION_MASK;

	count_firing();
	if (settings.counts_hooks)
		count_hook(is_numbered ? HOOK_COUNTER_OF_PLACE(index)
				       : HOOK_COUNTER_OF_FUNCTION(index));
	return cookie;
}

#define CALLEE_HOOK(name, handler, is_numbered)                                                    \
	SEC("kprobe")                                                                              \
	int name(struct pt_regs *regs)                                                             \
	{                                                                                          \
		handler(regs, fire_hook(regs, is_numbered));                                       \
		return 0;                                                                          \
	}

CALLEE_HOOK(on_callee_entry, enter_callee, false)
CALLEE_HOOK(on_callee_exit, leave_callee, !settings.in_kernel)
CALLEE_HOOK(on_indirect_call, note_target, true)

/* At the entry, 1 tells the kernel to leave the return alone. */
SEC("kprobe")
int on_callee_session(struct pt_regs *regs)
{
	__u64 cookie = fire_hook(regs, false);

	if (!(cookie >> HOOK_AT_RETURN_SHIFT & 1))
		return !enter_callee(regs, cookie);
	leave_session(regs, cookie);
	return 0;
}

/*
 * Each handler has a variant that counts --every globally and one that counts per thread. Before
 * Linux 5.12 (arm64: 5.18) there is no fetch-and-add, and the verifier rejects the instruction even
 * in dead code: see resolve_pseudo_ldimm64().
 */
#define TEMPLATES(type, handler)                                                                   \
	SEC(type)                                                                                  \
	int handler##_global(void *context)                                                        \
	{                                                                                          \
		return handler(context, false);                                                    \
	}                                                                                          \
	SEC(type)                                                                                  \
	int handler##_thread(void *context)                                                        \
	{                                                                                          \
		return handler(context, true);                                                     \
	}

TEMPLATES("kprobe", on_hit)
TEMPLATES("kprobe", on_return)
TEMPLATES("raw_tp", on_tracepoint)
