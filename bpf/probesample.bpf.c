// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The template programs that handle a probe hit: count it, filter it, and pass it to the sink. The
 * "site code", which fetches values and evaluates -f, is generated per site by expr/emit.c, and
 * attach/programs.c links it into a copy of the template.
 */
#include "probesample/aggregate.bpf.h"
#include "probesample/recording.bpf.h"

/* For --max-overhead: how often a probe fired on each CPU, in any task, targeted or not. */
__u64 fired[FIRED_COUNTERS * FIRED_STRIDE];

/*
 * Identifies a call for --return. The stack pointer tells recursive calls apart. The site tells a
 * function from one that it tail-calls, since both start with the same stack pointer.
 */
struct call_key {
	__u64 task, stack_pointer, site;
};

/* The values fetched at each call's entry. An LRU hash, since some calls never return. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct call_key);
	__type(value, struct probesample_hit);
} open_calls SEC(".maps");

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

static __always_inline bool is_watched(void)
{
	count_firing();
	return target_is_current() &&
	       (target_settings.by_id || current_pid() != settings.recorder_pid);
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

static __always_inline int dispatch_hit(struct pt_regs *regs, struct probesample_hit *hit,
					__u64 verdict, bool per_thread)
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
	if (!settings.reads_task_fields)
		describe_task(hit);
	if (settings.has_user_filter && !(__u32)CALL_PLACEHOLDER(PLACEHOLDER_USER_FILTER, hit, 0L))
		return 0;
	count(&counts->matched);
	switch ((enum sink_id)settings.sink) {
	case SINK_RECORDING:
		add_to_recording(regs, hit, counts, per_thread);
		break;
	case SINK_AGGREGATE:
		add_to_aggregate(hit, counts);
		break;
	}
	return 0;
}

static __always_inline int on_hit(struct pt_regs *regs, bool per_thread)
{
	struct probesample_hit hit;

	if (!is_watched())
		return 0;
	if (settings.reads_task_fields)
		describe_task(&hit);
	return dispatch_hit(regs, &hit, CALL_PLACEHOLDER(PLACEHOLDER_SITE_CODE, regs, &hit),
			    per_thread);
}

/* Calls the site code twice: with a NULL hit to get the site's index, then to finish the hit. */
static __always_inline int on_return(struct pt_regs *regs, bool per_thread)
{
	struct call_key key = { bpf_get_current_task(), stack_pointer_at_entry(regs, true), 0 };
	const struct probesample_hit *saved;
	struct probesample_hit hit;

	count_firing();
	key.site = CALL_PLACEHOLDER(PLACEHOLDER_SITE_CODE, regs, 0L);
	saved = bpf_map_lookup_elem(&open_calls, &key);
	if (!saved || !target_state.live)
		return 0;
	bpf_probe_read_kernel(&hit, sizeof(hit), saved);
	bpf_map_delete_elem(&open_calls, &key);
	if (settings.reads_task_fields)
		describe_task(&hit);
	return dispatch_hit(regs, &hit, CALL_PLACEHOLDER(PLACEHOLDER_SITE_CODE, regs, &hit),
			    per_thread);
}

SEC("kprobe")
int enter_call(struct pt_regs *regs)
{
	struct probesample_hit hit;
	struct site_counts *counts;
	struct call_key key;

	if (!is_watched())
		return 0;
	describe_task(&hit);
	if (CALL_PLACEHOLDER(PLACEHOLDER_SITE_CODE, regs, &hit) != VERDICT_YES)
		return 0;
	key = (struct call_key){ bpf_get_current_task(), stack_pointer_at_entry(regs, false),
				 hit.site };
	bpf_map_update_elem(&open_calls, &key, &hit, BPF_ANY);
	counts = counts_of(hit.site);
	if (counts)
		count(&counts->entered);
	return 0;
}

/*
 * Each handler has a variant that counts --every globally and one that counts per thread. Before
 * Linux 5.12 (arm64: 5.18) there is no fetch-and-add, and the verifier rejects the instruction even
 * in dead code: see resolve_pseudo_ldimm64().
 */
#define TEMPLATES(handler)                                                                         \
	SEC("kprobe")                                                                              \
	int handler##_global(struct pt_regs *regs)                                                 \
	{                                                                                          \
		return handler(regs, false);                                                       \
	}                                                                                          \
	SEC("kprobe")                                                                              \
	int handler##_thread(struct pt_regs *regs)                                                 \
	{                                                                                          \
		return handler(regs, true);                                                        \
	}

TEMPLATES(on_hit)
TEMPLATES(on_return)
