/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The passive engine, which adds no timer and no thread.
 *
 * irq: how late the scheduler's tick is on a busy CPU.
 *
 * preempt: from the moment that the running task is told to yield, by TIF_NEED_RESCHED, until it
 * enters the scheduler. The flag is looked for after each wake-up and each timer. The scheduler may
 * clear it and pick the same task again, which fires no sched_switch. So the end is taken from
 * rcu_utilization, which __schedule() fires on every pass.
 */
#pragma once

#include "preemptlat/events.bpf.h"

/* TIF_NEED_RESCHED as a mask. It differs between kernels and is not in BTF, so it is learnt. */
__u64 need_resched_flag;

static __always_inline __u64 thread_flags(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread_info.flags);
}

static __always_inline bool must_yield(struct task_struct *task)
{
	return thread_flags(task) & need_resched_flag;
}

static __always_inline bool may_open_wait(const struct cpu_state *cpu)
{
	return settings.measures[KIND_PREEMPT] && target_state.live &&
	       !cpu->open[KIND_PREEMPT].start_ns;
}

/* Runs under the lock of the woken task's run queue, so that CPU cannot switch meanwhile. */
SEC("raw_tp/sched_wakeup")
int BPF_PROG(passive_wakeup, struct task_struct *task)
{
	__u32 number = (__u32)BPF_CORE_READ(task, wake_cpu);
	struct cpu_state *cpu = bpf_map_lookup_elem(&cpus, &number);
	const struct rq *rq;

	if (!cpu || !may_open_wait(cpu) || !target_has_cpu(number))
		return 0;
	rq = runqueue_of(cpu, task);
	if (must_yield(BPF_CORE_READ(rq, curr)))
		cpu->open[KIND_PREEMPT].start_ns = bpf_ktime_get_ns();
	return 0;
}

/* An idle CPU's own delays are no section: only the handlers that run on it can make one. */
static __always_inline bool is_idle_exit(const struct open_section *section, __u64 start, __u64 ns)
{
	return !bpf_get_current_pid_tgid() && (section->handler_times_start_ns != start ||
					       section->softirq_ns + section->hardirq_ns <= ns / 2);
}

static __noinline int report_late_yield(void *ctx, struct cpu_state *cpu, __u32 slot, __u64 start,
					__u64 now)
{
	struct latency_record *record = begin_event(cpu, KIND_PREEMPT, slot & 1, now - start, now);

	if (!record)
		return 0;
	add_handler_times(&cpu->open[KIND_PREEMPT], start, record);
	add_inside_sample(cpu, start, record);
	report_late_switch(ctx, cpu, record);
	return 0;
}

static __always_inline bool is_scheduler_entry(const char *activity)
{
	const char wanted[sizeof(__u64)] = { 'S', 't', 'a', 'r', 't', ' ', 'c', 'o' };
	__u64 word;

	/* "Start context switch": see rcu_note_context_switch(). */
	__builtin_memcpy(&word, wanted, sizeof(word));
	return read_word((__u64)activity) == word;
}

static __noinline int enter_scheduler(void *ctx, struct cpu_state *cpu)
{
	__u64 start = cpu->open[KIND_PREEMPT].start_ns, now = bpf_ktime_get_ns();
	__u64 flags = thread_flags(current_task());
	__u32 slot = slot_now();

	cpu->passive.flags_on_entry = flags;
	cpu->open[KIND_PREEMPT].start_ns = 0;
	if (start && now >= start && (flags & need_resched_flag) &&
	    !is_idle_exit(&cpu->open[KIND_PREEMPT], start, now - start) &&
	    measure(cpu, KIND_PREEMPT, slot, now - start))
		report_late_yield(ctx, cpu, slot, start, now);
	send_requested_user_stack(cpu);
	return 0;
}

SEC("raw_tp/rcu_utilization")
int BPF_PROG(passive_schedule, const char *activity)
{
	struct cpu_state *cpu = this_cpu_watched_or_not();

	if (cpu && (cpu->open[KIND_PREEMPT].start_ns || !need_resched_flag) &&
	    is_scheduler_entry(activity))
		enter_scheduler(ctx, cpu);
	return 0;
}

/*
 * A task that is preempted in the kernel had the flag, and so had an idle task that leaves its CPU.
 * The scheduler clears only that flag and TIF_NEED_RESCHED_LAZY, which is a higher bit.
 */
static __always_inline void learn_need_resched(const struct cpu_state *cpu, bool is_preempted)
{
	__u64 cleared = cpu->passive.flags_on_entry & ~thread_flags(current_task());

	if (cleared && (is_preempted || !bpf_get_current_pid_tgid()))
		need_resched_flag = cleared & -cleared;
}

/* Another CPU may have opened a wait after this one entered the scheduler. */
SEC("raw_tp/sched_switch")
int BPF_PROG(passive_switch, bool is_preempted)
{
	struct cpu_state *cpu = this_cpu_watched_or_not();

	if (!cpu)
		return 0;
	if (!need_resched_flag)
		learn_need_resched(cpu, is_preempted);
	cpu->passive.flags_on_entry = 0;
	cpu->open[KIND_PREEMPT].start_ns = 0;
	return 0;
}

/* Whether handlers ran on this CPU for most of the last `ns`. */
static __always_inline bool was_in_handlers(const struct cpu_state *cpu, __u64 ns, __u64 now)
{
	const struct handler_run *slow = &cpu->last_slow[LEVEL_HARDIRQ];

	return cpu->running[LEVEL_SOFTIRQ].start_ns ||
	       (slow->start_ns < now - ns / 2 && slow->end_ns > now - ns / 2);
}

static __noinline int passive_tick(void *ctx, struct cpu_state *cpu, const struct hrtimer *timer,
				   __u64 now)
{
	__u64 due = (__u64)BPF_CORE_READ(timer, node.expires), lateness = now > due ? now - due : 0;
	__u64 covered = lateness > settings.tick_ns ? lateness : settings.tick_ns;
	const struct rq *rq = runqueue_of(cpu, current_task());
	__u32 slot = slot_now();

	if (!target_state.live ||
	    (!bpf_get_current_pid_tgid() && !was_in_handlers(cpu, lateness, now)))
		return 0;
	cpu->passive.ticking_ns += covered;
	if (BPF_CORE_READ(rq, nr_running) > 1)
		cpu->passive.contended_ns += covered;
	if (settings.measures[KIND_IRQ] && measure(cpu, KIND_IRQ, slot, lateness))
		report_late_timer(ctx, cpu, begin_event(cpu, KIND_IRQ, slot, lateness, now));
	return 0;
}

/* In a hardirq. Timers end time slices, and the tick turns a lazy request into a full one. */
static __noinline int passive_timer_exit(void *ctx, struct cpu_state *cpu)
{
	bool is_tick = cpu->running[LEVEL_TIMER].handler_id == addresses.tick_function;

	if (!must_yield(current_task())) {
		cpu->open[KIND_PREEMPT].start_ns = 0;
		send_requested_user_stack(cpu);
	} else if (may_open_wait(cpu)) {
		cpu->open[KIND_PREEMPT].start_ns = bpf_ktime_get_ns();
		if (is_tick)
			sample_inside(ctx, cpu, cpu->open[KIND_PREEMPT].start_ns);
	} else if (!cpu->open[KIND_PREEMPT].start_ns) {
		send_requested_user_stack(cpu);
	}
	return 0;
}
