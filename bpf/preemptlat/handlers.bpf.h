/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Times interrupt handlers, for both engines. Without this, their time would be blamed on whatever
 * they interrupted. An interrupt is also the one chance to take a stack inside a section.
 */
#pragma once

#include "preemptlat/canary.bpf.h"
#include "preemptlat/trace.bpf.h"

/* A preempt count read in a hardirq. It shows where the hardirq bits are: Linux 7.3 moved them. */
__s64 count_in_hardirq;

/* Samples again whenever the section has doubled in age, so the sample is from its later part. */
static __always_inline void sample_if_due(void *ctx, struct cpu_state *cpu, __u64 now)
{
	__u64 start = cpu->open[KIND_PREEMPT].start_ns;

	if (!start || now < start + settings.threshold_ns / 2)
		return;
	if (cpu->inside.section_start_ns != start ||
	    now - start > 2 * (cpu->inside.time_ns - start))
		sample_inside(ctx, cpu, now);
}

static __always_inline int enter_handler(void *ctx, enum handler_level level, __u64 handler_id)
{
	struct cpu_state *cpu = this_cpu();
	__u64 now;

	if (!cpu)
		return 0;
	if (settings.engine == ENGINE_TRACE && level != LEVEL_TIMER)
		trace_handler_entry(cpu);
	now = bpf_ktime_get_ns();
	cpu->running[level].start_ns = now;
	cpu->running[level].handler_id = handler_id;
	/* Only timers sample without bias: the section's own code may cause other interrupts. */
	if (level == LEVEL_TIMER && cpu->running[LEVEL_HARDIRQ].start_ns)
		sample_if_due(ctx, cpu, now);
	if (level == LEVEL_HARDIRQ && settings.engine == ENGINE_CANARY)
		canary_hardirq_entry(ctx, cpu, now);
	return 0;
}

static __always_inline void charge_section(struct open_section *section, enum handler_level level,
					   __u64 start, __u64 now)
{
	if (!section->start_ns || now < section->start_ns)
		return;
	if (section->handler_times_start_ns != section->start_ns) {
		section->handler_times_start_ns = section->start_ns;
		section->softirq_ns = section->hardirq_ns = 0;
	}
	if (start < section->start_ns)
		start = section->start_ns;
	if (level == LEVEL_SOFTIRQ)
		section->softirq_ns += now - start;
	else
		section->hardirq_ns += now - start;
}

/*
 * Sets last_slow, unless a slow nested handler took most of this one's time and is there already.
 */
static __always_inline void note_if_slow(struct cpu_state *cpu, enum handler_level level,
					 __u64 start, __u64 now)
{
	struct handler_run *slow = &cpu->last_slow;

	if (now - start < settings.threshold_ns / 4 ||
	    (slow->start_ns >= start && slow->end_ns - slow->start_ns > (now - start) / 2))
		return;
	*slow = (struct handler_run){ start, now, cpu->running[level].handler_id, level };
}

static __always_inline int leave_handler(void *ctx, enum handler_level level)
{
	struct cpu_state *cpu = this_cpu();
	__u64 start, now;

	if (!cpu)
		return 0;
	start = cpu->running[level].start_ns;
	cpu->running[level].start_ns = 0;
	now = bpf_ktime_get_ns();
	if (start && now > start) {
		note_if_slow(cpu, level, start, now);
		if (level != LEVEL_TIMER) {
			charge_section(&cpu->open[KIND_PREEMPT], level, start, now);
			charge_section(&cpu->open[KIND_IRQ], level, start, now);
		}
	}
	if (settings.engine == ENGINE_TRACE && level != LEVEL_TIMER)
		trace_handler_exit(ctx, cpu);
	return 0;
}

/* libbpf attaches in source order. Exits come first, so that no entry is left without its exit. */
SEC("raw_tp/softirq_exit")
int leave_softirq(void *ctx)
{
	return leave_handler(ctx, LEVEL_SOFTIRQ);
}

SEC("raw_tp/softirq_entry")
int BPF_PROG(enter_softirq, __u32 number)
{
	return enter_handler(ctx, LEVEL_SOFTIRQ, number);
}

SEC("raw_tp/irq_handler_exit")
int leave_device(void *ctx)
{
	return leave_handler(ctx, LEVEL_HARDIRQ);
}

SEC("raw_tp/irq_handler_entry")
int BPF_PROG(enter_device, int irq, const struct irqaction *action)
{
	return enter_handler(ctx, LEVEL_HARDIRQ, (__u64)BPF_CORE_READ(action, handler));
}

SEC("raw_tp/hrtimer_expire_exit")
int leave_timer(void *ctx)
{
	struct cpu_state *cpu = this_cpu_watched_or_not();

	leave_handler(ctx, LEVEL_TIMER);
	if (cpu && cpu->timer_opened_hardirq) {
		cpu->timer_opened_hardirq = false;
		leave_handler(ctx, LEVEL_HARDIRQ);
	}
	return 0;
}

SEC("raw_tp/hrtimer_expire_entry")
int BPF_PROG(enter_timer, const struct hrtimer *timer)
{
	struct cpu_state *cpu = this_cpu_watched_or_not();

	/* Some timer interrupts have no tracepoints, such as Hyper-V's. */
	if (cpu && !cpu->running[LEVEL_HARDIRQ].start_ns && !BPF_CORE_READ(timer, is_soft)) {
		cpu->timer_opened_hardirq = true;
		enter_handler(ctx, LEVEL_HARDIRQ, 0);
	}
	if (settings.engine == ENGINE_TRACE && count_in_hardirq <= 0 &&
	    !BPF_CORE_READ(timer, is_soft))
		count_in_hardirq = read_preempt_count();
	if (settings.engine == ENGINE_CANARY)
		canary_timer_entry(ctx, timer, bpf_ktime_get_ns());
	return enter_handler(ctx, LEVEL_TIMER, (__u64)BPF_CORE_READ(timer, function));
}

/* x86 has a pair of tracepoints for each of its own vectors; tracer.c attaches these to all. */
SEC("raw_tp")
int leave_vector(void *ctx)
{
	return leave_handler(ctx, LEVEL_HARDIRQ);
}

SEC("raw_tp")
int enter_vector(void *ctx)
{
	return enter_handler(ctx, LEVEL_HARDIRQ, 0);
}

/* For vectors without tracepoints, such as Hyper-V's VMBus; tracer.c attaches these. */
SEC("kretprobe")
int leave_probed_vector(void *ctx)
{
	return leave_handler(ctx, LEVEL_HARDIRQ);
}

SEC("kprobe")
int enter_probed_vector(void *ctx)
{
	return enter_handler(ctx, LEVEL_HARDIRQ, 0);
}
