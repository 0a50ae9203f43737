/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Follows the timer callbacks that a CPU runs: when each was due, and which function took most of
 * a softirq's time.
 *
 * A hard timer runs in a hardirq. A soft timer runs in a softirq: every timer of the timer wheel,
 * and with PREEMPT_RT most hrtimers. A hard timer can interrupt a soft one, so a CPU has a record
 * for each. Whoever a callback wakes has been waiting since the timer was due, but for two cases:
 *   - The timer was set to a time in the past. `overdue_starts` has the time at which it was set.
 *   - Its clock was stepped past its expiry, by clock_settime() or a resume from suspend.
 */
#pragma once

#include "preemptlat/state.bpf.h"
#include "timer_types.h"

#define HRTIMER_SOFTIRQ 8
#define OVERDUE_START_BITS 10

struct overdue_start {
	__u64 timer, started_ns;
};

/* By a hash of the timer's address. Such a timer fires at once, so few entries matter at a time. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << OVERDUE_START_BITS);
	__type(key, __u32);
	__type(value, struct overdue_start);
} overdue_starts SEC(".maps");

static __always_inline struct overdue_start *overdue_start_of(__u64 timer)
{
	const __u64 golden_ratio = 0x61c8864680b583eb;
	__u32 index = timer * golden_ratio >> (64 - OVERDUE_START_BITS);

	return bpf_map_lookup_elem(&overdue_starts, &index);
}

static __always_inline int note_timer_start(const struct hrtimer *timer, __u32 mode, bool is_typed)
{
	const __u32 relative = 1; /* HRTIMER_MODE_REL */
	const struct hrtimer_clock_base *base;
	struct overdue_start *entry;
	__u64 now, address;

	if (mode & relative)
		return 0;
	base = READ_FIELD(is_typed, timer, base);
	now = bpf_ktime_get_ns();
	if (READ_FIELD(is_typed, timer, node.expires) >=
	    (__s64)now + READ_FIELD(is_typed, base, offset))
		return 0;
	address = pointer_as_number(timer);
	entry = overdue_start_of(address);
	if (entry)
		*entry = (struct overdue_start){ address, now };
	return 0;
}

/* For an hrtimer that is about to run: its callback may move its expiry before it wakes anyone. */
static __always_inline __u64 hrtimer_due_ns(struct cpu_state *cpu, const struct hrtimer *timer,
					    __u64 now)
{
	const struct hrtimer_clock_base *base = BPF_CORE_READ(timer, base);
	const struct hrtimer_cpu_base *cpu_base =
		BPF_CORE_READ((const struct hrtimer_clock_base___of_cpu *)base, cpu_base);
	__u64 clock_steps = BPF_CORE_READ(cpu_base, clock_was_set_seq);
	__s64 offset = BPF_CORE_READ(base, offset);
	__s64 due = BPF_CORE_READ(timer, node.expires) - offset;
	/* CLOCK_MONOTONIC has no offset, and is never stepped. */
	__s64 earliest = 1;

	if (clock_steps != cpu->clock_steps) {
		cpu->clock_steps = clock_steps;
		cpu->clock_stepped_ns = now;
	}
	if (offset)
		earliest = (__s64)cpu->clock_stepped_ns;
	if (settings.timers_are_threaded && is_watched_cpu() && !cpu->soft_timers_due_ns &&
	    BPF_CORE_READ_BITFIELD_PROBED(cpu_base, softirq_activated))
		cpu->soft_timers_due_ns = now;
	return (__u64)(due > earliest ? due : earliest);
}

/*
 * For a timer of the wheel, which expired at `due_jiffies`. One tick of lateness is usual: a CPU's
 * tick can come just before the one that advances jiffies. A deferrable timer is never due.
 */
static __always_inline __u64 wheel_timer_due_ns(const struct timer_list *timer, __u64 due_jiffies,
						__u64 now)
{
	const __u32 deferrable = 0x80000; /* TIMER_DEFERRABLE */
	__s64 ticks = (__s64)(bpf_jiffies64() - due_jiffies) - 1;
	__u64 late = ticks > 0 ? (__u64)ticks * settings.tick_ns : 0;

	return (BPF_CORE_READ(timer, flags) & deferrable) || late > now ? 0 : now - late;
}

static __always_inline void begin_soft_timer(struct cpu_state *cpu, const void *timer,
					     __u64 function, __u64 due, __u64 now)
{
	cpu->soft_timer = (struct running_timer){ .address = (__u64)timer, .due_ns = due };
	cpu->soft_timer_task = bpf_get_current_task();
	cpu->soft_timer_function = function;
	cpu->soft_timer_start_ns = now;
}

/* Adds the time that the running soft timer has taken so far to its softirq's. */
static __always_inline void charge_soft_timer(struct cpu_state *cpu, __u64 now)
{
	__u64 ns = now > cpu->soft_timer_start_ns ? now - cpu->soft_timer_start_ns : 0;

	cpu->soft_timer_start_ns = now;
	cpu->softirq_timers_ns += ns;
	add_vote(&cpu->softirq_timers, cpu->soft_timer_function, ns);
}

static __always_inline void end_soft_timer(struct cpu_state *cpu)
{
	if (cpu->soft_timer.address)
		charge_soft_timer(cpu, bpf_ktime_get_ns());
	cpu->soft_timer.address = 0;
}

/*
 * The timer function that took most of a softirq of `ns`, or 0. With many short timers, the softirq
 * spends much of its time between them, so a function need only have most of the callbacks' time.
 */
static __always_inline __u64 main_timer_function(const struct cpu_state *cpu, __u64 ns)
{
	return cpu->softirq_timers_ns >= ns / 4
		       ? majority_of(&cpu->softirq_timers, cpu->softirq_timers_ns)
		       : 0;
}

/*
 * The timer whose callback is the running code, or NULL. With PREEMPT_RT, tasks preempt soft ones.
 */
static __always_inline const struct running_timer *current_timer(const struct cpu_state *cpu)
{
	if (cpu->hard_timer.address)
		return &cpu->hard_timer;
	return cpu->soft_timer.address && !cpu->running[LEVEL_HARDIRQ].start_ns &&
			       cpu->soft_timer_task == bpf_get_current_task()
		       ? &cpu->soft_timer
		       : NULL;
}

/* From when a running timer could have fired; 0 if it was never due. */
static __always_inline __u64 timer_late_since(const struct running_timer *timer)
{
	const struct overdue_start *start = overdue_start_of(timer->address);

	return timer->due_ns && start && start->timer == timer->address &&
			       start->started_ns > timer->due_ns
		       ? start->started_ns
		       : timer->due_ns;
}
