/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The trace engine: pairs the preemptirq tracepoints, per CPU, as sections cross task switches. */
#pragma once

#include "preemptlat/events.bpf.h"

/* A BPF function takes five arguments at most. */
#define PACK(kind, slot, has_site) ((kind) | (slot) << 1 | (has_site) << 2)

/* Out of line, so that the common path needs few registers. */
static __noinline int report_section(__u64 *ctx, struct cpu_state *cpu, __u64 packed, __u64 start,
				     __u64 now)
{
	enum latency_kind kind = packed & 1;
	const struct open_section *section = &cpu->open[kind];
	struct latency_record *record = begin_event(cpu, kind, packed >> 1 & 1, now - start, now);

	if (!record)
		return 0;
	describe_current(&record->task);
	request_user_stack(cpu, &record->task, now - start, now);
	record->inside_in_softirq = running_softirq(cpu);
	record->opened_at[0] = section->site[0];
	record->opened_at[1] = section->site[1];
	if (packed >> 2) {
		record->closed_at[0] = ctx[0];
		record->closed_at[1] = ctx[1];
	}
	record->preempt_count = read_preempt_count();
	add_handler_times(section, start, record);
	if (kind == KIND_PREEMPT)
		add_inside_sample(cpu, start, record);
	take_stack(ctx, &record->end);
	submit_event(record);
	return 0;
}

static __always_inline void open_section(struct cpu_state *cpu, enum latency_kind kind,
					 __u64 caller, __u64 parent)
{
	struct open_section *section = &cpu->open[kind];

	if (__builtin_expect(section->start_ns != 0, 0))
		count_unmeasured(cpu, kind);
	section->site[0] = caller;
	section->site[1] = parent;
	section->start_ns = bpf_ktime_get_ns();
}

/* An end that had no start is ignored. */
static __always_inline void close_section(void *ctx, struct cpu_state *cpu, enum latency_kind kind,
					  bool has_site)
{
	__u64 start = cpu->open[kind].start_ns, now;
	__u32 slot;

	if (!start)
		return;
	now = bpf_ktime_get_ns();
	cpu->open[kind].start_ns = 0;
	/* The clock, ktime_get_mono_fast_ns(), can step back a little during an update. */
	if (now < start)
		now = start;
	slot = slot_now();
	if (__builtin_expect(measure(cpu, kind, slot, now - start), 0))
		report_section(ctx, cpu, PACK(kind, slot, has_site), start, now);
	/* Not inside a section of the other kind, which the copy would lengthen. */
	if (__builtin_expect(cpu->user_stack.task != 0, 0) && !cpu->open[!kind].start_ns)
		send_requested_user_stack(cpu);
}

/* Sections open only once `live` is set: until all hooks are attached, an end could be missed. */
#define SECTION_HOOKS(name, kind)                                                                  \
	SEC("raw_tp/" #name "_disable")                                                            \
	int trace_##name##_off(__u64 *ctx)                                                         \
	{                                                                                          \
		struct cpu_state *cpu = this_cpu();                                                \
                                                                                                   \
		if (cpu && target_state.live)                                                      \
			open_section(cpu, kind, ctx[0], ctx[1]);                                   \
		return 0;                                                                          \
	}                                                                                          \
	SEC("raw_tp/" #name "_enable")                                                             \
	int trace_##name##_on(__u64 *ctx)                                                          \
	{                                                                                          \
		struct cpu_state *cpu = this_cpu_watched_or_not();                                 \
                                                                                                   \
		if (cpu)                                                                           \
			close_section(ctx, cpu, kind, true);                                       \
		return 0;                                                                          \
	}

SECTION_HOOKS(preempt, KIND_PREEMPT)
SECTION_HOOKS(irq, KIND_IRQ)

/*
 * A CPU idles, and runs a KVM guest, with preemption off and often interrupts too. Yet it can react
 * at once, so that time is not a section. ftrace excludes idle by stop_critical_timings(), which
 * fires no tracepoint.
 */
static __always_inline int pause_sections(void *ctx)
{
	struct cpu_state *cpu = this_cpu();

	if (cpu) {
		close_section(ctx, cpu, KIND_PREEMPT, false);
		close_section(ctx, cpu, KIND_IRQ, false);
		cpu->paused_depth = 0;
		cpu->is_paused = true;
	}
	return 0;
}

/* Reopens only the preempt section: irq_disable fires as the CPU wakes, and opens the other. */
static __always_inline int resume_sections(void)
{
	struct cpu_state *cpu = this_cpu();

	if (!cpu)
		return 0;
	cpu->is_paused = false;
	if (target_state.live && settings.measures[KIND_PREEMPT] &&
	    !cpu->open[KIND_PREEMPT].start_ns)
		open_section(cpu, KIND_PREEMPT, 0, 0);
	return 0;
}

SEC("raw_tp/cpu_idle")
int BPF_PROG(trace_idle, __u32 idle_state)
{
	const __u32 leaving_idle = (__u32)-1;

	return idle_state == leaving_idle ? resume_sections() : pause_sections(ctx);
}

/* For kvm_entry and kvm_exit. engines/trace.c attaches these once the kvm module is loaded. */
SEC("raw_tp")
int trace_guest_entry(void *ctx)
{
	return pause_sections(ctx);
}

SEC("raw_tp")
int trace_guest_exit(void *ctx)
{
	return resume_sections();
}

/* On a paused CPU preemption is off already, so no tracepoint marks the handlers that run there. */
static __always_inline void trace_handler_entry(struct cpu_state *cpu)
{
	if (cpu->is_paused && settings.measures[KIND_PREEMPT] && !cpu->paused_depth++ &&
	    target_state.live)
		open_section(cpu, KIND_PREEMPT, 0, 0);
}

static __always_inline void trace_handler_exit(void *ctx, struct cpu_state *cpu)
{
	if (!cpu->is_paused || !cpu->paused_depth)
		return;
	if (cpu->paused_depth == 1)
		close_section(ctx, cpu, KIND_PREEMPT, false);
	cpu->paused_depth--;
}
