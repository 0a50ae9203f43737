/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Adds the lateness of the timer that wakes a victim to its wait, with what held that timer up. */
#pragma once

#include "preemptlat/timers.bpf.h"
#include "preemptlat/victim_waits.bpf.h"

/* When the run began. A timer that was due earlier is late only from then on. */
__u64 victims_since_ns;

/* The timer's thread has been busy with softirqs for `ran_ns` of the time since `due`. */
static __always_inline void report_busy_timer_thread(struct cpu_state *cpu, __u64 due, __u64 ran_ns,
						     __u64 now)
{
	const struct handler_run *softirq = &cpu->running[LEVEL_SOFTIRQ];
	struct latency_record *record = begin_record(cpu, KIND_PREEMPT, now - due, now);

	if (!record)
		return;
	record->softirq_ns = ran_ns;
	if (overlap(softirq->start_ns, now, record) > slow_overlap(cpu, LEVEL_SOFTIRQ, record)) {
		charge_soft_timer(cpu, now);
		record->softirq = (__u32)softirq->handler_id;
		record->handlers[LEVEL_SOFTIRQ] = main_timer_function(cpu, now - softirq->start_ns);
	}
	add_softirq_action(record);
	describe_current(&record->task);
	submit_event(record);
}

static __always_inline __u64 time_held_by(const struct time_split *split,
					  const struct task_name *task)
{
	__u64 ns = 0;

	for (int i = 0; i < MAX_HOLDERS; i++)
		if (split->holders[i].task.tid == task->tid &&
		    first_word_of(split->holders[i].task.comm) == first_word_of(task->comm))
			ns += split->holders[i].ns;
	return ns;
}

/*
 * In the timer's thread. Whoever has had this CPU since `due` has kept that thread waiting, and so
 * the victim. To do so it need only outrank the thread, whatever the victim's priority.
 */
__noinline int credit_timer_cpu(__u32 slot, __u64 due, __u64 now)
{
	const struct cpu_runs *runs = runs_of(bpf_get_smp_processor_id());
	struct cpu_state *cpu = this_cpu_watched_or_not();
	struct thread_clock *clock = clock_at(slot);
	struct victim *victim = victim_at(slot);
	__u64 start, own_ns;
	__s64 own_priority;
	__u32 own_cpu;

	if (!runs || !cpu || !clock || !victim)
		return 0;
	own_cpu = clock->cpu;
	own_priority = clock->priority;
	clock->cpu = victim->timer_cpu;
	clock->priority = victim->timer_priority = BPF_CORE_READ(current_task(), prio);
	credit_runs(slot, due);
	credit_long_runs(slot, due);
	name_current_task(&victim->timer_thread);
	/* The thread's own earlier runs have been ranked as if they had kept it waiting. */
	own_ns = time_held_by(&clock->span, &victim->timer_thread);
	if (clock->priority < FIRST_FAIR_PRIORITY && own_ns <= clock->held.outranking_ns) {
		clock->held.outranking_ns -= own_ns;
		clock->held.other_ns += own_ns;
	}
	clock->cpu = own_cpu;
	clock->priority = own_priority;
	start = runs->runs[(runs->count - 1) % RECENT_RUNS].end_ns;
	start = start > due ? start : due;
	if (start < now) {
		time_split_add_holder(&clock->span, &victim->timer_thread, now - start);
		clock->held.other_ns += now - start;
		own_ns += now - start;
	}
	if (own_ns > (now - due) / 2 && cpu->running[LEVEL_SOFTIRQ].start_ns &&
	    is_worth_sending(victim, now - due))
		report_busy_timer_thread(cpu, due, own_ns, now);
	return 0;
}

/*
 * As a victim is woken, if by a timer's callback. `asleep_since` is 0 if the victim has slept since
 * before the run.
 */
static __noinline int note_late_timer(void *ctx, struct cpu_state *cpu, __u32 slot,
				      __u64 asleep_since, __u64 now)
{
	const struct running_timer *timer = current_timer(cpu);
	__u64 due = timer ? timer_late_since(timer) : 0, from = asleep_since ?: victims_since_ns;
	struct victim *victim = victim_at(slot);

	if (!due || !from || !victim)
		return 0;
	from = due > from ? due : from;
	if (now <= from + settings.threshold_ns)
		return 0;
	victim->late_timer_ns = now - from;
	victim->timer_cpu = bpf_get_smp_processor_id();
	victim->is_lower_bound = from == due ? timer->is_coarse : !asleep_since;
	victim->was_examined = true;
	if (!cpu->hard_timer.address && settings.timers_are_threaded)
		credit_timer_cpu(slot, from, now);
	else if (cpu->running[LEVEL_HARDIRQ].start_ns && is_worth_sending(victim, now - from))
		report_late_timer(ctx, cpu, begin_record(cpu, KIND_IRQ, now - from, now));
	return 0;
}

SEC("tp_btf/hrtimer_start")
int BPF_PROG(victim_typed_timer_start, const struct hrtimer *timer, __u32 mode)
{
	return note_timer_start(timer, mode, true);
}

SEC("raw_tp/hrtimer_start")
int BPF_PROG(victim_raw_timer_start, const struct hrtimer *timer, __u32 mode)
{
	return note_timer_start(timer, mode, false);
}
