/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Counts a victim's wait for a CPU, and sends the long ones with what is known of why.
 *
 * User space explains a wait by the latency events that overlap it. An engine may have none: the
 * canary misses short sections, and no engine measures an idle CPU as its victim does. So a wait
 * that can only be a section's doing is preceded by a latency record of its own, which is not
 * counted.
 */
#pragma once

#include "preemptlat/canary.bpf.h"
#include "preemptlat/victim_table.bpf.h"

/* The slot for report_open_wait(). */
__u32 open_wait_slot;

/* Only a victim's longest wait so far is worth explaining, unless --events wants each one. */
static __always_inline bool is_worth_sending(const struct victim *victim, __u64 ns)
{
	if (ns <= settings.threshold_ns)
		return false;
	return ns > longest_wait(victim, current_interval) ||
	       (settings.sends_every_wait && ring_is_below(4));
}

static __always_inline void count_wait(struct victim *victim, __u64 ns)
{
	__u64 octave = histogram_octave(ns);
	__u32 interval = current_interval;
	struct wait_counts *counts = &victim->counts[interval & 1];

	OPAQUE(octave);
	if (octave < HISTOGRAM_OCTAVES)
		counts->octaves[octave]++;
	counts->total_ns += ns;
	counts->preempted += victim->was_preempted;
	if (ns > longest_wait(victim, interval)) {
		struct task_struct *task = (struct task_struct *)victim->task;

		victim->longest[interval & 1].ns = ns;
		victim->longest[interval & 1].interval = interval;
		BPF_CORE_READ_INTO(&victim->name.comm, task, comm);
	}
}

/* Whether the victim is a real-time task, and those were throttled at some time in its wait. */
static __always_inline bool was_rt_throttled(const struct thread_clock *clock)
{
	__u32 number = clock->cpu;
	const struct cpu_state *cpu = bpf_map_lookup_elem(&cpus, &number);

	return cpu && clock->priority >= 0 && clock->priority < FIRST_FAIR_PRIORITY &&
	       (cpu->is_rt_throttled || cpu->rt_throttled_ns > clock->since_ns);
}

/* The CPU on which the victim has spent most of its wait. */
static __always_inline __u32 main_cpu(const struct victim *victim, const struct thread_clock *clock,
				      __u64 now)
{
	return victim->earlier_cpu_ns > now - clock->queued_ns ? victim->earlier_cpu : clock->cpu;
}

static __always_inline void count_wait_by_cpu(__u32 number, __u64 ns)
{
	struct cpu_state *cpu = bpf_map_lookup_elem(&cpus, &number);
	__u64 octave = histogram_octave(ns);

	OPAQUE(octave);
	if (cpu && octave < HISTOGRAM_OCTAVES)
		__sync_fetch_and_add(&cpu->waits[octave], 1);
}

/* `clock_slot` has the wait, settled up to `now`. It is SPARE_SLOT if the wait is still open. */
__noinline int send_wait(__u32 slot, __u32 clock_slot, __u64 now)
{
	const struct thread_clock *clock = clock_at(clock_slot);
	struct victim *victim = victim_at(slot);
	struct wait_record *record;
	struct task_struct *task;

	if (!clock || !victim)
		return 0;
	record = bpf_ringbuf_reserve(&events, sizeof(*record), 0);
	if (!record) {
		count_victim_loss(LOST_WAIT);
		return 0;
	}
	task = (struct task_struct *)victim->task;
	BPF_CORE_READ_INTO(&record->name.comm, task, comm);
	record->name.pid = victim->name.pid;
	record->name.tid = victim->name.tid;
	record->type = RING_WAIT;
	record->interval = current_interval;
	record->key = victim->key;
	record->end_ns = now;
	record->ns = now - clock->since_ns + victim->late_timer_ns;
	record->late_timer_ns = victim->late_timer_ns;
	record->cpu = main_cpu(victim, clock, now);
	record->timer_cpu = victim->timer_cpu;
	record->priority = (__s32)clock->priority;
	record->was_preempted = victim->was_preempted;
	record->was_rt_throttled = was_rt_throttled(clock);
	record->is_open = clock_slot == SPARE_SLOT;
	record->is_lower_bound = victim->is_lower_bound;
	record->timer_thread = victim->timer_thread;
	record->timer_priority = victim->timer_priority;
	record->cgroup_id = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	record->time = clock->span;
	record->held = clock->held;
	split_span(record->time.ns, PART_RUN_QUEUE, record->ns, 0, clock->span.ns[PART_THROTTLED]);
	stop_if_above_limit(record->ns);
	submit_event(record);
	return 0;
}

/*
 * At the victim's switch in. If it outranks the last task before it, the canary thread aside, and
 * that task ran for most of the wait, then that task could not be preempted.
 */
static __always_inline void explain_by_last_run(void *ctx, const struct thread_clock *clock,
						__u64 from, __u64 now)
{
	const struct cpu_runs *runs = runs_of(bpf_get_smp_processor_id());
	struct cpu_state *cpu = this_cpu_watched_or_not();
	struct latency_record *record;
	const struct cpu_run *run;
	__u64 start, end, task = bpf_get_current_task();

	if (!cpu || !runs || !from)
		return;
	run = &runs->runs[(runs->count - 1) % RECENT_RUNS];
	if (run->id && (clock->priority >= FIRST_FAIR_PRIORITY || clock->priority >= run->priority))
		return;
	start = runs->runs[(runs->count - 2) % RECENT_RUNS].end_ns;
	start = start > from ? start : from;
	end = run->end_ns;
	if (start >= end || end - start < (now - clock->since_ns) / 2 ||
	    end - start < settings.threshold_ns / 2)
		return;
	if (task == cpu->canary.task &&
	    (cpu->canary.holder_left_ns <= start || cpu->canary.holder.tid != run->task.tid))
		return;
	record = begin_record(cpu, KIND_PREEMPT, end - start, end);
	if (!record)
		return;
	record->hardirq_ns = slow_overlap(cpu, LEVEL_HARDIRQ, record);
	record->softirq_ns = slow_overlap(cpu, LEVEL_SOFTIRQ, record);
	add_softirq_action(record);
	if (task != cpu->canary.task) {
		report_late_switch(ctx, cpu, record);
		return;
	}
	if (cpu->inside.task == cpu->canary.holder_task && cpu->inside.time_ns > start)
		add_inside_sample(cpu, cpu->inside.section_start_ns, record);
	report_canary_holder(&cpu->canary, record);
}

static __always_inline int report_ended_wait(void *ctx, __u32 slot, __u64 now)
{
	const struct thread_clock *clock = clock_at(slot);
	struct victim *victim = victim_at(slot);
	__u64 from = settle_wait(slot, now);

	if (!clock || !victim)
		return 0;
	credit_long_runs(slot, from);
	victim->was_examined = true;
	if (!was_rt_throttled(clock))
		explain_by_last_run(ctx, clock, from, now);
	return send_wait(slot, slot, now);
}

/* Run through BPF_PROG_TEST_RUN, for a thread that is still waiting as an interval ends. */
SEC("raw_tp")
int victim_report_open_wait(void *ctx)
{
	__u32 slot = open_wait_slot;
	struct thread_clock *copy = clock_at(SPARE_SLOT), *clock = clock_at(slot);
	const struct victim *victim = victim_at(slot);
	__u64 now = bpf_ktime_get_ns(), from;
	struct task_struct *task;

	if (!copy || !clock || !victim)
		return 0;
	bpf_probe_read_kernel(copy, sizeof(*copy), clock);
	task = (struct task_struct *)victim->task;
	if (copy->state != PART_RUN_QUEUE || !victim->is_watched ||
	    !target_has_cpu(main_cpu(victim, copy, now)) || copy->since_ns > now ||
	    task_is_on_cpu(task))
		return 0;
	from = settle_wait(SPARE_SLOT, now);
	credit_long_runs(SPARE_SLOT, from);
	if (from)
		credit_running_task(&copy->span, copy, copy, task, from, now);
	if (clock->since_ns == copy->since_ns)
		send_wait(slot, SPARE_SLOT, now);
	return 0;
}
