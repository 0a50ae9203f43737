/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Follows the victims through the scheduler. A wait is a span of the scheduler clock that begins at
 * a wake-up or a preemption.
 *
 * Each hook comes as a tp_btf program, which reads the kernel with plain loads, and as a raw one
 * for hosts that refuse that.
 */
#pragma once

#include "preemptlat/canary.bpf.h"
#include "preemptlat/late_timers.bpf.h"

#define TASK_DEAD 0x80

static __always_inline __u64 kernel_id(struct task_struct *task, bool is_typed)
{
	return (__u32)READ_FIELD(is_typed, task, pid);
}

/* A global function takes no typed pointer. A trip through memory drops the type. */
static __always_inline __u64 address_of(struct task_struct *task)
{
	return read_word((__u64)&task);
}

/* For a task that has a slot. It may have changed its name or its cgroup since. */
static __always_inline bool is_still_victim(struct task_struct *task, bool is_typed)
{
	return target_state.live && target_has_other_task(task, is_typed);
}

static __always_inline bool is_victim(struct task_struct *task, bool is_typed)
{
	bool is_plain = is_typed && !target_settings.pid_namespace;

	return is_still_victim(task, is_typed) &&
	       (is_plain ? (__u32)task->tgid : task_pid(task)) != settings.own_pid;
}

/* `state` is PART_SLEEPING for a wait that may not have begun yet: see victim_leaves(). */
static __always_inline void open_wait(struct victim *victim, struct thread_clock *clock,
				      struct task_struct *task, bool is_preempted,
				      enum time_part state, __u64 now, bool is_typed)
{
	__s64 priority = READ_FIELD(is_typed, task, prio);
	bool is_realtime = priority < FIRST_FAIR_PRIORITY;
	/* If the wake-up picks another CPU, sched_migrate_task follows. */
	__u32 cpu =
		is_preempted ? bpf_get_smp_processor_id() : READ_FIELD(is_typed, task, wake_cpu);
	struct cfs_rq *queue = is_realtime || (!is_preempted && kernel_throttles_tasks())
				       ? NULL
				       : throttling_queue(task, is_typed);

	victim->was_preempted = is_preempted;
	victim->late_timer_ns = 0;
	if (victim->was_examined) {
		open_span(clock, state, now);
		clock->held = (struct held_by_rank){ 0 };
		victim->earlier_cpu_ns = 0;
		victim->timer_thread.comm[0] = '\0';
		victim->is_lower_bound = victim->was_examined = false;
	}
	clock->since_ns = now;
	clock->state = state;
	clock->priority = priority;
	leave_queue(clock);
	join_queue(clock, queue, cpu, now, is_typed);
}

/*
 * For the current task, whose id has another task's slot: see victim_table.bpf.h. Returns whether
 * that slot has been freed, so that the task may claim one.
 */
__noinline int evict_former_thread(__u32 slot)
{
	const __u32 exiting = 0x4; /* PF_EXITING */

	if (BPF_CORE_READ(current_task(), flags) & exiting)
		return false;
	release_victim(slot);
	return true;
}

/* `slot` is 0 for a victim that has none yet. */
static __always_inline void victim_leaves(struct task_struct *task, __u64 id, __u64 slot,
					  bool is_preempted, __u64 now, bool is_typed)
{
	__u64 state = is_preempted ? 0 : state_of_task(task, is_typed);
	struct thread_clock *clock;
	struct victim *victim = slot ? victim_at(slot) : NULL;

	if (victim && victim->task != (__u64)task) {
		if (!evict_former_thread(slot) || !is_victim(task, is_typed))
			return;
		slot = 0;
	}
	if (state == TASK_DEAD) {
		if (slot)
			release_victim(slot);
		return;
	}
	if (!slot) {
		slot = claim_victim(bpf_get_current_task(), id, now);
		victim = victim_at(slot);
	}
	clock = clock_at(slot);
	if (!slot || !clock || !victim)
		return;
	clock->since_ns = now;
	clock->state = PART_SLEEPING;
	if (state && !clock->woken_ns)
		return;
	victim->is_watched = is_still_victim(task, is_typed);
	/* A wake-up that came while it ran may be for this sleep. If not, another starts afresh. */
	if (state)
		open_wait(victim, clock, task, false, PART_SLEEPING, now, is_typed);
	else
		open_wait(victim, clock, task, true, PART_RUN_QUEUE, now, is_typed);
}

static __noinline int end_long_wait(void *ctx, struct victim *victim, __u32 slot, __u64 ns,
				    __u64 now)
{
	victim->counts[current_interval & 1].over_threshold++;
	if (is_worth_sending(victim, ns))
		report_ended_wait(ctx, slot, now);
	else if (settings.sends_every_wait)
		count_victim_loss(LOST_WAIT);
	return 0;
}

/* On the CPU of `runs` and `number`. `counts` is false after a wait for the canary alone. */
static __always_inline void victim_arrives(void *ctx, struct cpu_runs *runs, __u32 number,
					   struct thread_clock *clock, __u64 slot, bool counts,
					   __u64 now)
{
	struct victim *victim = victim_at(slot);
	__u64 ns;

	if (!victim)
		return;
	if (clock->queued_ns && counts && victim->is_watched && now >= clock->since_ns &&
	    (!target_settings.by_cpu || target_has_cpu(main_cpu(victim, clock, now)))) {
		ns = now - clock->since_ns + victim->late_timer_ns;
		if (ns > settings.threshold_ns)
			end_long_wait(ctx, victim, slot, ns, now);
		count_wait(victim, ns);
		if (settings.counts_waits_by_cpu)
			count_wait_by_cpu(main_cpu(victim, clock, now), ns);
	}
	/* As leave_queue(), without its lookup in the usual case. */
	if (clock->queued_ns && clock->cpu == number) {
		__sync_fetch_and_add(&runs->waiters, -1);
		clock->queued_ns = 0;
	} else {
		leave_queue(clock);
	}
	clock->state = PART_ON_CPU;
	clock->woken_ns = 0;
}

/* Nobody will ask who had the CPU if its one waiter now gets it, after a short wait. */
static __always_inline bool run_matters(const struct cpu_runs *runs,
					const struct thread_clock *arriving, __u64 now)
{
	return settings.timers_are_threaded || runs->waiters > 1 ||
	       (runs->waiters && (!arriving || !arriving->queued_ns ||
				  now - arriving->since_ns > settings.threshold_ns / 2));
}

/* If a real-time victim waits beside the canary thread, one section may have held up both. */
static __noinline int switch_with_canary(void *ctx, struct cpu_state *cpu, bool is_next,
					 __u64 previous_id)
{
	const struct cpu_runs *runs = runs_of(bpf_get_smp_processor_id());
	const struct rq *rq = runqueue_of(cpu, current_task());

	if (is_next)
		cpu->displaced_by_canary = previous_id;
	return follow_canary(ctx, cpu, is_next,
			     is_next && clock_has_waiters(runs) &&
				     BPF_CORE_READ(rq, rt.rt_nr_running) > 1);
}

static __always_inline int follow_switch(void *ctx, bool is_preempted, struct task_struct *previous,
					 struct task_struct *next, bool is_typed)
{
	__u32 number = bpf_get_smp_processor_id();
	struct cpu_state *cpu = bpf_map_lookup_elem(&cpus, &number);
	struct cpu_runs *runs = runs_of(number);
	__u64 previous_id = kernel_id(previous, is_typed), next_id = kernel_id(next, is_typed);
	__u64 leaving = find_victim(previous_id), arriving = find_victim(next_id), now;
	bool is_new = !leaving && previous_id && is_victim(previous, is_typed), counts = true;
	struct thread_clock *clock;

	if (!cpu || !runs)
		return 0;
	if (settings.engine == ENGINE_CANARY && canary_cares(cpu, (__u64)previous, (__u64)next)) {
		switch_with_canary(ctx, cpu, (__u64)next == cpu->canary.task, previous_id);
	} else if (!leaving && !arriving && !is_new && !runs->waiters &&
		   !settings.timers_are_threaded) {
		return 0;
	}
	now = bpf_ktime_get_ns();
	clock = arriving ? clock_at(arriving) : NULL;
	if ((__u64)previous == cpu->canary.task)
		counts = cpu->displaced_by_canary != next_id;
	else if (run_matters(runs, clock, now))
		note_run(cpu, runs, previous, previous_id, now, is_typed);
	if (leaving || is_new)
		victim_leaves(previous, previous_id, leaving, is_preempted, now, is_typed);
	if (clock)
		victim_arrives(ctx, runs, number, clock, arriving, counts, now);
	send_requested_user_stack(cpu);
	return 0;
}

static __always_inline int follow_wakeup(void *ctx, struct task_struct *task, bool is_typed)
{
	__u64 id = kernel_id(task, is_typed), slot = find_victim(id);
	bool is_watched = slot ? is_still_victim(task, is_typed) : is_victim(task, is_typed);
	struct thread_clock *clock;
	struct cpu_state *cpu;
	struct victim *victim;
	__u64 now, asleep_since;

	if (!slot && !is_watched)
		return 0;
	now = bpf_ktime_get_ns();
	slot = slot ?: claim_victim(address_of(task), id, now);
	clock = clock_at(slot);
	victim = victim_at(slot);
	if (!slot || !clock || !victim || clock->state == PART_RUN_QUEUE)
		return 0;
	/* See sched_clock.bpf.h: a wake-up can come before the sleeper's switch out. */
	if (clock->state == PART_ON_CPU) {
		clock->woken_ns = now;
		return 0;
	}
	asleep_since = clock->since_ns;
	victim->is_watched = is_watched;
	open_wait(victim, clock, task, false, PART_RUN_QUEUE, now, is_typed);
	if (now <= asleep_since + settings.threshold_ns || !is_watched)
		return 0;
	cpu = this_cpu_watched_or_not();
	if (cpu && (cpu->hard_timer.address | cpu->soft_timer.address))
		note_late_timer(ctx, cpu, slot, asleep_since, now);
	return 0;
}

/* libbpf attaches in source order, so the end of a wait is hooked before its start. */
SEC("tp_btf/sched_switch")
int BPF_PROG(victim_typed_switch, bool is_preempted, struct task_struct *previous,
	     struct task_struct *next)
{
	return follow_switch(ctx, is_preempted, previous, next, true);
}

SEC("raw_tp/sched_switch")
int BPF_PROG(victim_raw_switch, bool is_preempted, struct task_struct *previous,
	     struct task_struct *next)
{
	return follow_switch(ctx, is_preempted, previous, next, false);
}

SEC("tp_btf/sched_waking")
int BPF_PROG(victim_typed_wakeup, struct task_struct *task)
{
	return follow_wakeup(ctx, task, true);
}

SEC("raw_tp/sched_waking")
int BPF_PROG(victim_raw_wakeup, struct task_struct *task)
{
	return follow_wakeup(ctx, task, false);
}

/* After target_fork(), which is attached first, has marked the new task. */
SEC("raw_tp/sched_wakeup_new")
int BPF_PROG(victim_first_wakeup, struct task_struct *task)
{
	__u32 inherited = find_victim(kernel_id(task, false));

	/* The id's last owner kept its slot, if the kernel skipped victim_exec(). */
	if (inherited)
		release_victim(inherited);
	return follow_wakeup(ctx, task, false);
}

/* This hook can be preempted, so it frees only a slot that no task switch will free too. */
SEC("raw_tp/sched_process_exec")
int BPF_PROG(victim_exec, struct task_struct *task, __u32 former_id)
{
	__u32 id = kernel_id(task, false), slot;
	struct victim *victim;

	if (id == former_id)
		return 0;
	slot = find_victim(former_id);
	victim = victim_at(slot);
	if (slot && victim && victim->task == (__u64)task)
		release_victim(slot);
	/* The former main thread may have been waiting for a CPU as it lost its id. */
	slot = find_victim(id);
	victim = victim_at(slot);
	if (slot && victim && victim->task != (__u64)task)
		victim->is_watched = false;
	return 0;
}

SEC("raw_tp/sched_migrate_task")
int BPF_PROG(victim_migration, struct task_struct *task, int cpu)
{
	__u32 slot = find_victim(kernel_id(task, false));
	const struct thread_clock *clock = slot ? clock_at(slot) : NULL;
	struct victim *victim = victim_at(slot);
	__u64 now, queued = clock ? clock->queued_ns : 0;

	if (!victim || !queued)
		return 0;
	now = bpf_ktime_get_ns();
	if (now > queued + victim->earlier_cpu_ns) {
		victim->earlier_cpu = clock->cpu;
		victim->earlier_cpu_ns = now - queued;
	}
	victim->was_examined = true;
	credit_long_runs(slot, queued);
	clock_migrate(slot, task, cpu);
	return 0;
}

/* Runs once, as the run begins: a thread that is being starved already fires no hook. */
SEC("iter/task")
int victim_typed_scan(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	__u64 now = bpf_ktime_get_ns();
	struct thread_clock *clock;
	struct victim *victim;
	__u32 slot;

	if (!task || state_of_task(task, true) || task_is_on_cpu(task) || !is_victim(task, true) ||
	    find_victim(kernel_id(task, true)))
		return 0;
	slot = claim_victim(address_of(task), kernel_id(task, true), now);
	clock = clock_at(slot);
	victim = victim_at(slot);
	if (!slot || !clock || !victim || clock->state != PART_SLEEPING)
		return 0;
	victim->is_watched = true;
	open_wait(victim, clock, task, false, PART_RUN_QUEUE, now, true);
	victim->is_lower_bound = victim->was_examined = true;
	/* Unlike a task that has just been woken, it may be throttled on any kernel. */
	leave_queue(clock);
	join_queue(clock, throttling_queue(task, true), (__u32)task->wake_cpu, now, true);
	return 0;
}
