/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Times interrupt handlers, for all engines. Without this, their time would be blamed on whatever
 * they interrupted. An interrupt is also the one chance to take a stack inside a section.
 */
#pragma once

#include "preemptlat/canary.bpf.h"
#include "preemptlat/passive.bpf.h"
#include "preemptlat/timers.bpf.h"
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
	if (level == LEVEL_SOFTIRQ) {
		cpu->softirq_task = bpf_get_current_task();
		cpu->softirq_timers = (struct vote){ 0 };
		cpu->softirq_timers_ns = 0;
	}
	/* Only timers sample without bias: the section's own code may cause other interrupts. */
	if (level == LEVEL_TIMER)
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
		section->softirqs = section->timer_functions = (struct vote){ 0 };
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
	add_vote(&section->softirqs, cpu->running[LEVEL_SOFTIRQ].handler_id, ns);
	add_vote(&section->timer_functions, main_timer_function(cpu, now - start), ns);
}

/* Sets last_slow, unless a timer took most of this hardirq's time and is there already. */
static __always_inline void note_slow_hardirq(struct cpu_state *cpu, enum handler_level level,
					      __u64 start, __u64 now)
{
	struct handler_run *slow = &cpu->last_slow[LEVEL_HARDIRQ];

	if (slow->start_ns < start || slow->end_ns - slow->start_ns <= (now - start) / 2)
		*slow = (struct handler_run){ start, now, cpu->running[level].handler_id, 0 };
}

/* Sets last_slow, unless a longer softirq has only just ended: several often run in a row. */
static __always_inline void note_slow_softirq(struct cpu_state *cpu, __u64 start, __u64 now)
{
	struct handler_run *slow = &cpu->last_slow[LEVEL_SOFTIRQ];
	__u64 number = cpu->running[LEVEL_SOFTIRQ].handler_id;

	if (start > slow->end_ns + settings.threshold_ns / 4 ||
	    now - start > slow->end_ns - slow->start_ns)
		*slow = (struct handler_run){ start, now,
					      main_timer_function(cpu, now - start) ?: number,
					      number };
}

static __always_inline void end_run(void *ctx, struct cpu_state *cpu, enum handler_level level)
{
	__u64 start = cpu->running[level].start_ns, now = bpf_ktime_get_ns();

	cpu->running[level].start_ns = 0;
	/* In case the kernel skipped leave_timer(). */
	if (level == LEVEL_HARDIRQ)
		cpu->hard_timer.address = 0;
	if (start && now > start) {
		bool is_slow = now - start >= settings.threshold_ns / 4;

		if (is_slow && level == LEVEL_SOFTIRQ)
			note_slow_softirq(cpu, start, now);
		else if (is_slow)
			note_slow_hardirq(cpu, level, start, now);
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

/* RT throttling begins and ends in timers, so it is read after each, not at each wake-up. */
static __always_inline void note_rt_throttling(struct cpu_state *cpu)
{
	if (cpu->is_rt_throttled)
		cpu->rt_throttled_ns = bpf_ktime_get_ns();
	cpu->is_rt_throttled = realtime_is_throttled(runqueue_of(cpu, current_task()));
}

/* libbpf attaches in source order. Exits come first, so that no entry is left without its exit. */
SEC("raw_tp/softirq_exit")
int BPF_PROG(leave_softirq, __u32 number)
{
	struct cpu_state *cpu = this_cpu();

	if (!cpu)
		return 0;
	if (number == HRTIMER_SOFTIRQ)
		cpu->soft_timers_due_ns = 0;
	end_run(ctx, cpu, LEVEL_SOFTIRQ);
	return 0;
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

SEC("raw_tp/timer_expire_exit")
int leave_wheel_timer(void *ctx)
{
	struct cpu_state *cpu = this_cpu_watched_or_not();

	if (cpu)
		end_soft_timer(cpu);
	return 0;
}

SEC("raw_tp/timer_expire_entry")
int BPF_PROG(enter_wheel_timer, const struct timer_list *timer, __u64 due_jiffies)
{
	struct cpu_state *cpu = this_cpu_watched_or_not();
	__u64 now = bpf_ktime_get_ns();

	if (!cpu)
		return 0;
	begin_soft_timer(cpu, timer, (__u64)BPF_CORE_READ(timer, function),
			 settings.victim_sets ? wheel_timer_due_ns(timer, due_jiffies, now) : 0,
			 now);
	cpu->soft_timer.is_coarse = true;
	return 0;
}

SEC("raw_tp/hrtimer_expire_exit")
int BPF_PROG(leave_timer, __u64 timer)
{
	struct cpu_state *cpu = this_cpu_watched_or_not();

	if (!cpu)
		return 0;
	if (settings.victim_sets)
		note_rt_throttling(cpu);
	if (timer == cpu->soft_timer.address) {
		end_soft_timer(cpu);
		return 0;
	}
	cpu->hard_timer.address = 0;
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

static __always_inline void enter_hard_timer(void *ctx, struct cpu_state *cpu,
					     const struct hrtimer *timer)
{
	__u64 handler_id = OWN_HANDLER, now, due;

	/* Some timer interrupts have no tracepoints, such as Hyper-V's. */
	if (!cpu->running[LEVEL_HARDIRQ].start_ns && is_watched_cpu()) {
		cpu->timer_opened_hardirq = true;
		enter_handler(ctx, LEVEL_HARDIRQ, 0);
	}
	if (settings.engine == ENGINE_TRACE && count_in_hardirq <= 0)
		count_in_hardirq = read_preempt_count();
	now = bpf_ktime_get_ns();
	if (settings.engine != ENGINE_CANARY || !canary_timer_entry(ctx, timer, now))
		handler_id = (__u64)BPF_CORE_READ(timer, function);
	if (settings.victim_sets) {
		due = hrtimer_due_ns(cpu, timer, now);
		/* The tick wakes kernel threads, but none of them sleeps until a tick. */
		cpu->hard_timer.due_ns = handler_id == addresses.tick_function ? 0 : due;
		cpu->hard_timer.address = (__u64)timer;
	}
	if (!is_watched_cpu())
		return;
	if (settings.engine == ENGINE_PASSIVE && handler_id == addresses.tick_function)
		passive_tick(ctx, cpu, timer, now);
	begin_run(ctx, cpu, LEVEL_TIMER, handler_id, now);
}

/* An unwatched CPU's timer may still wake a canary or a victim on a watched one. */
SEC("raw_tp/hrtimer_expire_entry")
int BPF_PROG(enter_timer, const struct hrtimer *timer)
{
	struct cpu_state *cpu = this_cpu_watched_or_not();
	__u64 now;

	if (!cpu)
		return 0;
	if (cpu->running[LEVEL_HARDIRQ].start_ns || !BPF_CORE_READ(timer, is_soft)) {
		enter_hard_timer(ctx, cpu, timer);
		return 0;
	}
	now = bpf_ktime_get_ns();
	begin_soft_timer(cpu, timer, (__u64)BPF_CORE_READ(timer, function),
			 settings.victim_sets ? hrtimer_due_ns(cpu, timer, now) : 0, now);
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
