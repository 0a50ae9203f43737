/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Times interrupt handlers, for all engines. Without this, their time would be blamed on whatever
 * they interrupted. An interrupt is also the one chance to take a stack inside a section.
 */
#pragma once

#include "preemptlat/canary.bpf.h"
#include "preemptlat/passive.bpf.h"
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

static __always_inline void begin_run(void *ctx, struct cpu_state *cpu, enum handler_level level,
				      __u64 handler_id, __u64 now)
{
	cpu->running[level].start_ns = now;
	cpu->running[level].handler_id = handler_id;
	if (level == LEVEL_SOFTIRQ)
		cpu->softirq_task = bpf_get_current_task();
	/* Only timers sample without bias: the section's own code may cause other interrupts. */
	if (level == LEVEL_TIMER && cpu->running[LEVEL_HARDIRQ].start_ns)
		sample_if_due(ctx, cpu, now);
	if (level == LEVEL_HARDIRQ && settings.engine == ENGINE_CANARY)
		canary_hardirq_entry(ctx, cpu, now);
}

static __always_inline int enter_handler(void *ctx, enum handler_level level, __u64 handler_id)
{
	struct cpu_state *cpu = this_cpu();

	if (!cpu)
		return 0;
	if (settings.engine == ENGINE_TRACE)
		trace_handler_entry(cpu);
	begin_run(ctx, cpu, level, handler_id, bpf_ktime_get_ns());
	return 0;
}

static __always_inline void vote_for_softirq(struct open_section *section, __u64 number, __s64 ns)
{
	section->main_softirq_lead_ns += section->main_softirq == number ? ns : -ns;
	if (section->main_softirq_lead_ns < 0) {
		section->main_softirq = number;
		section->main_softirq_lead_ns = -section->main_softirq_lead_ns;
	}
}

/* It woke the canary thread, and ran no slow timer of anyone else's. */
static __always_inline bool is_own_hardirq(const struct cpu_state *cpu, __u64 start)
{
	const struct handler_run *slow = &cpu->last_slow[LEVEL_HARDIRQ];

	return cpu->running[LEVEL_HARDIRQ].handler_id == OWN_HANDLER &&
	       (slow->start_ns < start || slow->handler_id == OWN_HANDLER);
}

static __always_inline void charge_section(const struct cpu_state *cpu,
					   struct open_section *section, enum handler_level level,
					   __u64 start, __u64 now)
{
	__u64 ns;

	if (!section->start_ns || now < section->start_ns)
		return;
	if (section->handler_times_start_ns != section->start_ns) {
		section->handler_times_start_ns = section->start_ns;
		section->softirq_ns = section->hardirq_ns = section->own_ns = section->nested_ns =
			0;
		section->main_softirq_lead_ns = 0;
	}
	ns = now - (start > section->start_ns ? start : section->start_ns);
	if (level == LEVEL_HARDIRQ) {
		if (is_own_hardirq(cpu, start))
			section->own_ns += ns;
		else
			section->hardirq_ns += ns;
		section->nested_ns += cpu->running[LEVEL_SOFTIRQ].start_ns ? ns : 0;
		return;
	}
	ns -= section->nested_ns < ns ? section->nested_ns : ns;
	section->nested_ns = 0;
	section->softirq_ns += ns;
	vote_for_softirq(section, cpu->running[LEVEL_SOFTIRQ].handler_id, (__s64)ns);
}

/* Sets last_slow, unless a timer took most of this handler's time and is there already. */
static __always_inline void note_if_slow(struct cpu_state *cpu, enum handler_level level,
					 __u64 start, __u64 now)
{
	bool is_hard = level == LEVEL_HARDIRQ ||
		       (level == LEVEL_TIMER && cpu->running[LEVEL_HARDIRQ].start_ns);
	struct handler_run *slow =
		is_hard ? &cpu->last_slow[LEVEL_HARDIRQ] : &cpu->last_slow[LEVEL_SOFTIRQ];

	if (now - start < settings.threshold_ns / 4 ||
	    (slow->start_ns >= start && slow->end_ns - slow->start_ns > (now - start) / 2))
		return;
	*slow = (struct handler_run){ start, now, cpu->running[level].handler_id,
				      cpu->running[LEVEL_SOFTIRQ].handler_id };
}

static __always_inline void end_run(void *ctx, struct cpu_state *cpu, enum handler_level level)
{
	__u64 start = cpu->running[level].start_ns, now = bpf_ktime_get_ns();

	cpu->running[level].start_ns = 0;
	if (start && now > start) {
		note_if_slow(cpu, level, start, now);
		if (level != LEVEL_TIMER)
			charge_section(cpu, &cpu->open[KIND_PREEMPT], level, start, now);
		if (level != LEVEL_TIMER && settings.engine == ENGINE_TRACE)
			charge_section(cpu, &cpu->open[KIND_IRQ], level, start, now);
	}
	if (settings.engine == ENGINE_TRACE && level != LEVEL_TIMER)
		trace_handler_exit(ctx, cpu);
}

static __always_inline int leave_handler(void *ctx, enum handler_level level)
{
	struct cpu_state *cpu = this_cpu();

	if (cpu)
		end_run(ctx, cpu, level);
	return 0;
}

/* Timers begin and end it, so looking after each spares the victims' wake-ups that cost. */
static __always_inline void note_rt_throttling(struct cpu_state *cpu)
{
	if (cpu->is_rt_throttled)
		cpu->rt_throttled_ns = bpf_ktime_get_ns();
	cpu->is_rt_throttled = realtime_is_throttled(runqueue_of(cpu, current_task()));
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

	if (!cpu)
		return 0;
	cpu->timer_sleeper = 0;
	if (settings.victim_sets)
		note_rt_throttling(cpu);
	if (!is_watched_cpu())
		return 0;
	end_run(ctx, cpu, LEVEL_TIMER);
	if (settings.engine == ENGINE_PASSIVE && cpu->running[LEVEL_HARDIRQ].start_ns)
		passive_timer_exit(ctx, cpu);
	if (cpu->timer_opened_hardirq) {
		cpu->timer_opened_hardirq = false;
		end_run(ctx, cpu, LEVEL_HARDIRQ);
	}
	return 0;
}

/* An unwatched CPU's timer may still wake a canary or a victim on a watched one. */
SEC("raw_tp/hrtimer_expire_entry")
int BPF_PROG(enter_timer, const struct hrtimer *timer)
{
	struct cpu_state *cpu = this_cpu_watched_or_not();
	__u64 handler_id = OWN_HANDLER, now;
	struct task_struct *sleeper = NULL;

	if (!cpu)
		return 0;
	/* Some timer interrupts have no tracepoints, such as Hyper-V's. */
	if (!cpu->running[LEVEL_HARDIRQ].start_ns && is_watched_cpu() &&
	    !BPF_CORE_READ(timer, is_soft)) {
		cpu->timer_opened_hardirq = true;
		enter_handler(ctx, LEVEL_HARDIRQ, 0);
	}
	if (settings.engine == ENGINE_TRACE && count_in_hardirq <= 0 &&
	    !BPF_CORE_READ(timer, is_soft))
		count_in_hardirq = read_preempt_count();
	if (settings.engine == ENGINE_CANARY || settings.victim_sets)
		sleeper = BPF_CORE_READ((const struct hrtimer_sleeper *)timer, task);
	cpu->timer = (__u64)timer;
	cpu->timer_sleeper = (__u64)sleeper;
	now = bpf_ktime_get_ns();
	if (settings.engine != ENGINE_CANARY || !canary_timer_entry(ctx, timer, sleeper, now))
		handler_id = (__u64)BPF_CORE_READ(timer, function);
	if (!is_watched_cpu())
		return 0;
	if (settings.engine == ENGINE_PASSIVE && handler_id == addresses.tick_function)
		passive_tick(ctx, cpu, timer, now);
	begin_run(ctx, cpu, LEVEL_TIMER, handler_id, now);
	return 0;
}

/* x86 has a pair of tracepoints for each of its own vectors; tracer.c attaches these to all. */
SEC("raw_tp")
int leave_vector(void *ctx)
{
	return leave_handler(ctx, LEVEL_HARDIRQ);
}

SEC("raw_tp")
int BPF_PROG(enter_vector, __u8 vector)
{
	return enter_handler(ctx, LEVEL_HARDIRQ, vector);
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
