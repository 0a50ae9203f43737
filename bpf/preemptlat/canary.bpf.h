/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The engine for stock kernels: times a real-time thread on each CPU, from its timer's deadline
 * to the timer's interrupt (irq), and from there to the switch to the thread (preempt).
 */
#pragma once

#include "preemptlat/events.bpf.h"

/*
 * Each canary thread runs this on its own CPU, through BPF_PROG_TEST_RUN, to register its
 * task_struct. A thread id would depend on the PID namespace.
 */
SEC("raw_tp")
int canary_register(void *ctx)
{
	struct cpu_state *cpu = this_cpu();

	if (cpu) {
		cpu->open[KIND_PREEMPT].start_ns = 0;
		cpu->canary.remote_wakeup_ns = 0;
		cpu->canary.priority = BPF_CORE_READ(current_task(), prio);
		cpu->canary.task = bpf_get_current_task();
	}
	return 0;
}

static __always_inline void begin_wait(struct cpu_state *cpu, __u64 now)
{
	struct canary_state *canary = &cpu->canary;

	canary->remote_wakeup_ns = 0;
	canary->waited_ns[WAIT_UNPREEMPTED] = 0;
	canary->waited_ns[WAIT_OUTRANKED] = canary->waited_ns[WAIT_THROTTLED] = 0;
	canary->longest_stretch_ns = 0;
	canary->stretch_start_ns = now;
	canary->is_throttled = realtime_is_throttled(runqueue_of(cpu, current_task()));
	cpu->open[KIND_PREEMPT].start_ns = now;
}

/*
 * The stack would be a third of the canary's cost. On a preemptible kernel, the one at the wait's
 * end is in the culprit too, so there a CPU takes this one only while it is having latency events.
 */
static __always_inline bool wants_stack_at_wakeup(const struct cpu_state *cpu, __u64 now)
{
	const __u64 recently_ns = 100000000;

	return !settings.kernel_is_preemptible || cpu->running[LEVEL_SOFTIRQ].start_ns ||
	       now < cpu->canary.last_event_ns + recently_ns;
}

/* The interrupt that makes the canary runnable has got through to its CPU. */
static __noinline int canary_woken(void *ctx, struct cpu_state *cpu, __u64 due, __u64 now)
{
	__u64 lateness = now > due ? now - due : 0;
	__u32 slot = slot_now();

	/* The canary was running or stopped at its deadline, so the lateness is not a latency. */
	if (bpf_get_current_task() == cpu->canary.task || cpu->canary.switched_ns > due) {
		cpu->canary.remote_wakeup_ns = 0;
		if (lateness > settings.threshold_ns)
			count_unmeasured(cpu, KIND_IRQ);
		return 0;
	}
	if (settings.measures[KIND_IRQ] && measure(cpu, KIND_IRQ, slot, lateness))
		report_late_timer(ctx, cpu, begin_event(cpu, KIND_IRQ, slot, lateness, now));
	cpu->running[LEVEL_HARDIRQ].handler_id = OWN_HANDLER;
	begin_wait(cpu, now);
	if (wants_stack_at_wakeup(cpu, now))
		return sample_inside(ctx, cpu, now);
	note_inside(cpu, now);
	return 0;
}

/*
 * From Linux 6.1 the cgroup v1 freezer freezes a sleeper without waking it (see
 * __set_task_frozen()). Its timer still fires, but wakes nobody.
 */
static __always_inline bool is_frozen(struct task_struct *task)
{
	const __u32 frozen = 0x8000; /* TASK_FROZEN */

	return task_state(task) & frozen;
}

/*
 * Runs for every hard hrtimer, and reads each as the hrtimer_sleeper of do_nanosleep(). Only a
 * canary's timer has a registered canary in `task`. Returns whether this is one.
 */
static __always_inline bool canary_timer_entry(void *ctx, const struct hrtimer *timer, __u64 now)
{
	struct task_struct *task = BPF_CORE_READ((const struct hrtimer_sleeper *)timer, task);
	__u32 task_cpu = (__u32)BPF_CORE_READ(task, wake_cpu);
	struct cpu_state *cpu = bpf_map_lookup_elem(&cpus, &task_cpu);

	if (!task || !cpu || cpu->canary.task != (__u64)task || !target_state.live)
		return false;
	if (is_frozen(task))
		return false;
	cpu->canary.deadline_ns = (__u64)BPF_CORE_READ(timer, _softexpires);
	/* get_nohz_timer_target() moves a nohz_full CPU's timers away: the wake-up comes by IPI. */
	if (task_cpu == bpf_get_smp_processor_id())
		canary_woken(ctx, cpu, cpu->canary.deadline_ns, now);
	else
		cpu->canary.remote_wakeup_ns = now;
	return true;
}

static __always_inline void canary_hardirq_entry(void *ctx, struct cpu_state *cpu, __u64 now)
{
	if (cpu->canary.remote_wakeup_ns)
		canary_woken(ctx, cpu, cpu->canary.remote_wakeup_ns, now);
}

/* At a task switch during the wait: accounts for the time that the outgoing task had the CPU. */
static __always_inline void end_stretch(void *ctx, struct cpu_state *cpu, __u64 now, bool is_last,
					bool wants_holder)
{
	struct canary_state *canary = &cpu->canary;
	__u64 ns = now - canary->stretch_start_ns;

	if (BPF_CORE_READ(current_task(), prio) <= canary->priority)
		canary->waited_ns[WAIT_OUTRANKED] += ns;
	else if (canary->is_throttled)
		canary->waited_ns[WAIT_THROTTLED] += ns;
	else
		canary->waited_ns[WAIT_UNPREEMPTED] += ns;
	/* After a switch, a task of lower priority can run only if the canary is throttled. */
	canary->is_throttled = true;
	canary->stretch_start_ns = now;
	if (ns < canary->longest_stretch_ns ||
	    (is_last && !wants_holder &&
	     now - cpu->open[KIND_PREEMPT].start_ns <= settings.threshold_ns))
		return;
	canary->longest_stretch_ns = ns;
	canary->holder_task = bpf_get_current_task();
	describe_current(&canary->holder);
	canary->holder_left_ns = now;
	if (wants_holder || ns > settings.threshold_ns / 2)
		request_user_stack(cpu, &canary->holder, ns, now);
	take_stack(ctx, &canary->holder_stack);
}

/* As report_late_switch(), for the task that the canary thread has preempted. */
static __always_inline void report_canary_holder(const struct canary_state *canary,
						 struct latency_record *record)
{
	bpf_probe_read_kernel(&record->task, sizeof(record->task), &canary->holder);
	copy_stack(&record->end, &canary->holder_stack);
	submit_event(record);
}

static __always_inline void report_wait(struct cpu_state *cpu, __u32 slot, __u64 start, __u64 now)
{
	struct latency_record *record = begin_event(cpu, KIND_PREEMPT, slot, now - start, now);
	struct canary_state *canary = &cpu->canary;

	canary->last_event_ns = now;
	if (!record)
		return;
	__builtin_memcpy(record->waited_ns, canary->waited_ns, sizeof(record->waited_ns));
	add_handler_times(&cpu->open[KIND_PREEMPT], start, record);
	if (cpu->inside.task == canary->holder_task)
		add_inside_sample(cpu, start, record);
	report_canary_holder(canary, record);
}

static __always_inline int switch_while_waiting(void *ctx, struct cpu_state *cpu, bool is_last,
						bool wants_holder)
{
	__u64 now = bpf_ktime_get_ns(), start;
	__u32 slot = slot_now();

	/*
	 * A CPU that polls while idle is woken without an IPI (see set_nr_if_polling()), so this
	 * wake-up has no irq part.
	 */
	if (cpu->canary.remote_wakeup_ns) {
		if (!is_last)
			return 0;
		begin_wait(cpu, cpu->canary.remote_wakeup_ns);
	}
	start = cpu->open[KIND_PREEMPT].start_ns;
	if (!start || now < cpu->canary.stretch_start_ns)
		now = start = cpu->canary.stretch_start_ns;
	end_stretch(ctx, cpu, now, is_last, wants_holder);
	if (!is_last)
		return 0;
	cpu->open[KIND_PREEMPT].start_ns = 0;
	cpu->canary.delay_ns = now - cpu->canary.deadline_ns;
	if (settings.measures[KIND_PREEMPT] && measure(cpu, KIND_PREEMPT, slot, now - start))
		report_wait(cpu, slot, start, now);
	return 0;
}

static __always_inline bool canary_cares(const struct cpu_state *cpu, __u64 previous, __u64 next)
{
	return (cpu->open[KIND_PREEMPT].start_ns | cpu->canary.remote_wakeup_ns) ||
	       next == cpu->canary.task || previous == cpu->canary.task;
}

/* With `wants_holder`, the task that the canary preempts is described even after a short wait. */
static __noinline int follow_canary(void *ctx, struct cpu_state *cpu, bool is_next,
				    bool wants_holder)
{
	if (cpu->open[KIND_PREEMPT].start_ns | cpu->canary.remote_wakeup_ns)
		return switch_while_waiting(ctx, cpu, is_next, wants_holder);
	cpu->canary.switched_ns = bpf_ktime_get_ns();
	return 0;
}

/* With victims, their program does this, to spare each task switch a second one. */
SEC("raw_tp/sched_switch")
int canary_switch(__u64 *ctx)
{
	struct cpu_state *cpu = this_cpu_watched_or_not();

	if (cpu && canary_cares(cpu, ctx[1], ctx[2])) {
		follow_canary(ctx, cpu, ctx[2] == cpu->canary.task, false);
		send_requested_user_stack(cpu);
	}
	return 0;
}
