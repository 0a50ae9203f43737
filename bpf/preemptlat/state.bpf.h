/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What all engines keep per CPU, and how they count a measurement. */
#pragma once

#include "caller_hint.bpf.h"
#include "preemptlat.h"
#include "target.bpf.h"

const volatile struct preemptlat_settings settings;
struct kernel_addresses addresses;
/* The number of the interval. Its lowest bit is the slot of measurements that is being written. */
volatile __u32 current_interval;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpus SEC(".maps");

/* By CPU, then slot, then kind. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct linear_histogram);
} linear SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} events SEC(".maps");

/* Skips the -C test, for hooks that only close something: an unwatched CPU has nothing open. */
static __always_inline struct cpu_state *this_cpu_watched_or_not(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&cpus, &cpu);
}

static __always_inline bool is_watched_cpu(void)
{
	return !target_settings.by_cpu || target_has_cpu(bpf_get_smp_processor_id());
}

static __always_inline struct cpu_state *this_cpu(void)
{
	return is_watched_cpu() ? this_cpu_watched_or_not() : NULL;
}

/* By address, since a typed ksym that kallsyms lacks would keep the whole object from loading. */
static __always_inline __u64 cpu_address(__u64 variable, __u32 cpu)
{
	if (!variable || !addresses.per_cpu_offsets)
		return 0;
	return variable + read_word(addresses.per_cpu_offsets + 8ULL * cpu);
}

static __always_inline __u64 this_cpu_address(__u64 variable)
{
	return cpu_address(variable, bpf_get_smp_processor_id());
}

/* The run queue of a task's CPU, whose state is `cpu`. NULL if unknown. */
static __always_inline struct rq *runqueue_of(struct cpu_state *cpu, struct task_struct *task)
{
	/* Without CONFIG_FAIR_GROUP_SCHED, no pointer leads from a task to its run queue. */
	if (!cpu->runqueue)
		cpu->runqueue =
			bpf_core_field_exists(task->se.cfs_rq)
				? (__u64)BPF_CORE_READ(task, se.cfs_rq, rq)
				: cpu_address(addresses.runqueue, BPF_CORE_READ(task, wake_cpu));
	return (struct rq *)cpu->runqueue;
}

/*
 * From Linux 6.12, a deadline server for ordinary tasks (see dl_server_start()) mostly replaces
 * rt_rq.rt_throttled, so a runnable deadline entity counts as throttling too.
 */
static __always_inline bool realtime_is_throttled(const struct rq *rq)
{
	if (bpf_core_field_exists(rq->rt.rt_throttled) && BPF_CORE_READ(rq, rt.rt_throttled))
		return true;
	return BPF_CORE_READ(rq, dl.dl_nr_running) != 0;
}

/* 1 + the number of the softirq that the current task is running, or 0. */
static __always_inline __u32 running_softirq(const struct cpu_state *cpu)
{
	const struct handler_run *run = &cpu->running[LEVEL_SOFTIRQ];

	return run->start_ns && cpu->softirq_task == bpf_get_current_task() ? 1 + run->handler_id
									    : 0;
}

static __always_inline void add_vote(struct vote *vote, __u64 id, __u64 ns)
{
	if (vote->id == id) {
		vote->lead_ns += ns;
		vote->ns += ns;
	} else if (vote->lead_ns >= ns) {
		vote->lead_ns -= ns;
	} else {
		*vote = (struct vote){ id, ns - vote->lead_ns, ns };
	}
}

/* The candidate that is known to have had over half of `total_ns`, or 0. */
static __always_inline __u64 majority_of(const struct vote *vote, __u64 total_ns)
{
	return vote->ns > total_ns / 2 ? vote->id : 0;
}

static __always_inline void copy_stack(struct call_chain *to, const struct call_chain *from)
{
	bpf_probe_read_kernel(to, sizeof(*to), from);
}

static __always_inline __u32 slot_now(void)
{
	return current_interval & 1;
}

static __always_inline void count_unmeasured(struct cpu_state *cpu, enum latency_kind kind)
{
	if (target_state.live)
		__sync_fetch_and_add(&cpu->measured[slot_now()][kind].unmeasured, 1);
}

static __noinline int count_linear(enum latency_kind kind, __u32 slot, __u64 ns)
{
	__u32 key = (bpf_get_smp_processor_id() * 2 + slot) * KINDS + kind;
	struct linear_histogram *histogram = bpf_map_lookup_elem(&linear, &key);
	__u64 index = (ns ? ns - 1 : 0) / settings.linear_width_ns;

	OPAQUE(index);
	if (histogram && index < LINEAR_BUCKETS)
		histogram->counts[index]++;
	else if (histogram)
		histogram->counts[LINEAR_BUCKETS]++;
	return 0;
}

/* Returns whether it is a latency event: the caller then goes on to begin_event(). */
static __always_inline bool measure(struct cpu_state *cpu, enum latency_kind kind, __u32 slot,
				    __u64 ns)
{
	histogram_add(&cpu->measured[slot][kind].histogram, ns);
	if (settings.linear_width_ns)
		count_linear(kind, slot, ns);
	return ns > settings.threshold_ns;
}

/* The kernel's get_irq_regs(), so for use in a hardirq only. NULL if unknown. */
static __always_inline const struct pt_regs *interrupted_registers(struct cpu_state *cpu)
{
	if (!cpu->irq_regs_variable)
		cpu->irq_regs_variable = this_cpu_address(addresses.interrupted_registers);
	return (const void *)read_word(cpu->irq_regs_variable);
}

static __always_inline enum interrupted_mode mode_of(const struct pt_regs *regs)
{
	if (!regs)
		return INTERRUPTED_UNKNOWN;
	return is_user_mode(regs) ? INTERRUPTED_USER : INTERRUPTED_KERNEL;
}

static __always_inline void take_stack(void *ctx, struct call_chain *stack)
{
	long size = bpf_get_stack(ctx, stack->frames, sizeof(stack->frames), 0);

	stack->count = size > 0 ? (__u64)size / sizeof(stack->frames[0]) : 0;
	take_tracepoint_hints(&stack->hints, ctx, stack->frames);
}

static __always_inline __s64 read_preempt_count(void)
{
#ifdef __TARGET_ARCH_arm64
	return BPF_CORE_READ(current_task(), thread_info.preempt.count);
#else
	/* From Linux 6.2 to 6.14, x86 keeps the count in pcpu_hot instead of __preempt_count. */
	const struct pcpu_hot *hot = (const void *)this_cpu_address(addresses.hot_variables);
	__u64 plain;

	if (bpf_core_field_exists(hot->preempt_count) && hot)
		return (__u32)BPF_CORE_READ(hot, preempt_count);
	plain = this_cpu_address(addresses.preempt_count);
	return plain ? (__s64)(__u32)read_word(plain) : -1;
#endif
}

/*
 * Calling a tracepoint program adds to the preempt count, by an amount that differs between kernels
 * (see __bpf_trace_run()). So the count that means "preemptible" is learnt from interrupts of user
 * code.
 */
static __always_inline bool interrupted_code_is_preemptible(struct cpu_state *cpu)
{
	const __s64 preempt_and_softirq_bits = 0xffff;
	__s64 count = settings.kernel_is_preemptible ? read_preempt_count() : -1;

	if (count < 0)
		return cpu->inside.mode == INTERRUPTED_USER;
	count = (count & preempt_and_softirq_bits) + 1;
	if (cpu->inside.mode == INTERRUPTED_USER)
		cpu->preemptible_count = count;
	return count == cpu->preemptible_count;
}

/* Runs in a hardirq. A sample with no stack. */
static __always_inline void note_inside(struct cpu_state *cpu, __u64 now)
{
	struct inside_sample *inside = &cpu->inside;

	inside->section_start_ns = cpu->open[KIND_PREEMPT].start_ns;
	inside->time_ns = now;
	inside->task = bpf_get_current_task();
	inside->in_softirq = running_softirq(cpu);
	inside->mode = mode_of(interrupted_registers(cpu));
	inside->stack.count = 0;
}

/* A stack takes some thousand instructions, so it is not taken of idle or preemptible code. */
static __noinline int sample_inside(void *ctx, struct cpu_state *cpu, __u64 now)
{
	note_inside(cpu, now);
	if ((bpf_get_current_pid_tgid() || cpu->inside.in_softirq) &&
	    !interrupted_code_is_preemptible(cpu))
		take_stack(ctx, &cpu->inside.stack);
	return 0;
}
