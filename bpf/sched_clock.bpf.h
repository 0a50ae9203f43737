/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The scheduler clock: splits each span that a watched thread spends off its CPU into sleep, stop,
 * throttling and run queue, and tells who had the CPU meanwhile. Time outside spans is on CPU.
 *
 * A tool gives each watched thread a slot in `clocks`, and calls:
 *   on sched_switch        clock_note_run() always; clock_switch_out() and clock_switch_in()
 *   on sched_waking        clock_wake()
 *   on sched_migrate_task  clock_migrate()
 * All three tracepoints fire with interrupts off, so the kernel never skips their programs.
 *
 * sched_waking can come before the sleeper's own switch out, on another CPU: see try_to_wake_up().
 * So a wake-up never changes `state`. A span that ends with no wake-up inside it had no sleep.
 *
 * User space sets the sizes of both maps, and lib/output/time_split.h reports the result.
 */
#pragma once

#include "sched_clock.h"
#include "target.bpf.h"
#include "throttle.bpf.h"

/* A shorter wait for a CPU counts as run queue, with no holder, to keep most switches cheap. */
#define SHORTEST_EXAMINED_WAIT_NS 20000

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct thread_clock);
} clocks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_runs);
} cpu_runs SEC(".maps");

static __always_inline struct thread_clock *clock_at(__u32 slot)
{
	return bpf_map_lookup_elem(&clocks, &slot);
}

static __always_inline struct cpu_runs *runs_of(__u32 cpu)
{
	return bpf_map_lookup_elem(&cpu_runs, &cpu);
}

static __always_inline void name_current_task(struct task_name *name)
{
	name->pid = current_pid();
	name->tid = current_tid();
	bpf_get_current_comm(name->comm, sizeof(name->comm));
}

static __always_inline void name_task(struct task_name *name, struct task_struct *task)
{
	name->pid = task_pid(task);
	name->tid = task_tid(task);
	BPF_CORE_READ_INTO(&name->comm, task, comm);
}

/* Whether a watched thread is waiting for this CPU, so that clock_note_run() has work to do. */
static __always_inline bool clock_has_waiters(const struct cpu_runs *cpu)
{
	return cpu && cpu->waiters;
}

/* Records that the current task has had its CPU until now. */
static __always_inline void clock_note_run(struct cpu_runs *cpu, __u64 now)
{
	struct cpu_run *run = &cpu->runs[cpu->count % RECENT_RUNS];

	run->end_ns = now;
	if (bpf_get_current_pid_tgid())
		name_current_task(&run->task);
	else
		run->task.comm[0] = '\0';
	cpu->count++;
}

static __always_inline void join_queue(struct thread_clock *clock, struct cfs_rq *queue, __u32 cpu,
				       __u64 now, bool is_typed)
{
	struct throttle throttle = queue ? throttle_of(queue, is_typed) : (struct throttle){ 0 };
	struct cpu_runs *runs = runs_of(cpu);

	clock->cfs_rq = (__u64)queue;
	clock->throttled_before = throttle.total;
	clock->throttle_began = throttle.began;
	clock->cpu = cpu;
	clock->queued_ns = now;
	if (runs)
		__sync_fetch_and_add(&runs->waiters, 1);
}

static __always_inline void leave_queue(struct thread_clock *clock)
{
	struct cpu_runs *runs = clock->queued_ns ? runs_of(clock->cpu) : NULL;

	if (runs)
		__sync_fetch_and_add(&runs->waiters, -1);
	clock->queued_ns = 0;
}

static __always_inline void credit_priority(struct thread_clock *clock, __s32 priority, __u64 ns)
{
	if (priority == IDLE_PRIORITY)
		clock->held.idle_ns += ns;
	else if (priority < FIRST_FAIR_PRIORITY && priority <= clock->priority)
		clock->held.outranking_ns += ns;
	else
		clock->held.other_ns += ns;
}

static __always_inline void credit_holder(struct thread_clock *clock, const struct cpu_run *run,
					  __u64 ns)
{
	credit_priority(clock, run->task.comm[0] ? run->priority : IDLE_PRIORITY, ns);
	if (run->task.comm[0])
		time_split_add_holder(&clock->span, &run->task, ns);
}

/* Credits the `age`th latest run on the thread's CPU. False once the runs reach back to `from`. */
__noinline int credit_run(__u32 slot, __u32 age, __u64 from)
{
	struct thread_clock *clock = clock_at(slot);
	const struct cpu_runs *cpu = clock ? runs_of(clock->cpu) : NULL;
	const struct cpu_run *run;
	__u64 start;

	if (!cpu)
		return false;
	run = &cpu->runs[(cpu->count - 1 - age) % RECENT_RUNS];
	start = cpu->runs[(cpu->count - 2 - age) % RECENT_RUNS].end_ns;
	if (run->end_ns <= from)
		return false;
	if (start < run->end_ns)
		credit_holder(clock, run, run->end_ns - (start > from ? start : from));
	return start > from;
}

/* Credits the runs on the thread's CPU since `from`. */
__noinline int credit_runs(__u32 slot, __u64 from)
{
	for (__u32 age = 0; age < RECENT_RUNS - 1 && credit_run(slot, age, from); age++)
		;
	return 0;
}

/*
 * The task that is on the thread's CPU now, whose run has not been recorded yet. `ranks` is NULL,
 * or `clock` itself if its `held` is to be credited too.
 */
static __always_inline void credit_running_task(struct time_split *split,
						const struct thread_clock *clock,
						struct thread_clock *ranks,
						struct task_struct *task, __u64 from, __u64 now)
{
	const struct cpu_runs *cpu = runs_of(clock->cpu);
	struct task_struct *running;
	struct task_name name;
	__u64 start;

	/* Without CONFIG_FAIR_GROUP_SCHED, no pointer leads from a task to its run queue. */
	if (!cpu || !bpf_core_field_exists(task->se.cfs_rq))
		return;
	running = BPF_CORE_READ(task, se.cfs_rq, rq, curr);
	start = cpu->runs[(cpu->count - 1) % RECENT_RUNS].end_ns;
	start = start > from ? start : from;
	if (running == task || !BPF_CORE_READ(running, pid) || start >= now)
		return;
	name_task(&name, running);
	time_split_add_holder(split, &name, now - start);
	if (ranks)
		credit_priority(ranks, BPF_CORE_READ(running, prio), now - start);
}

static __always_inline __u64 throttled_on_this_cpu(const struct thread_clock *clock, __u64 now)
{
	__u64 queued = clock->queued_ns;

	if (!clock->cfs_rq || !queued || now < queued + SHORTEST_EXAMINED_WAIT_NS)
		return 0;
	return throttled_during(clock->cfs_rq, clock->throttled_before, clock->throttle_began,
				now - queued);
}

/*
 * Settles the thread's wait on its present CPU. Returns when its time on the run queue there began,
 * taking the throttled part to have come first; or 0 if the wait was too short to examine.
 */
__noinline __u64 settle_wait(__u32 slot, __u64 now)
{
	struct thread_clock *clock = clock_at(slot);
	__u64 throttled, from;

	if (!clock || !clock->queued_ns || now < clock->queued_ns + SHORTEST_EXAMINED_WAIT_NS)
		return 0;
	throttled = throttled_on_this_cpu(clock, now);
	clock->span.ns[PART_THROTTLED] += throttled;
	from = clock->queued_ns + throttled;
	credit_runs(slot, from);
	return from;
}

static __always_inline void open_span(struct thread_clock *clock, enum time_part state, __u64 now)
{
	clock->span.ns[PART_THROTTLED] = 0;
	for (int i = 0; i < MAX_HOLDERS; i++)
		clock->span.holders[i].ns = 0;
	clock->since_ns = now;
	clock->state = state;
}

/* A task that is preempted while it prepares to sleep has a sleeping state, and is runnable. */
static __always_inline enum time_part state_off_cpu(struct task_struct *task, bool is_preempted)
{
	__u32 state = is_preempted ? 0 : task_state(task);

	return !state			      ? PART_RUN_QUEUE
	       : task_is_stopped(task, state) ? PART_STOPPED
					      : PART_SLEEPING;
}

/* For a new slot. `task` may be in any state, on any CPU. */
static __always_inline void clock_start(struct thread_clock *clock, struct task_struct *task,
					__u64 now)
{
	leave_queue(clock);
	open_span(clock, task_is_on_cpu(task) ? PART_ON_CPU : state_off_cpu(task, false), now);
	if (clock->state == PART_RUN_QUEUE)
		join_queue(clock, throttling_queue(task, false), BPF_CORE_READ(task, wake_cpu), now,
			   false);
}

static __always_inline void clock_switch_out(struct thread_clock *clock, bool is_preempted,
					     __u64 now)
{
	struct task_struct *task = current_task();

	leave_queue(clock);
	open_span(clock, state_off_cpu(task, is_preempted), now);
	if (clock->state == PART_RUN_QUEUE)
		join_queue(clock, throttling_queue(task, false), bpf_get_smp_processor_id(), now,
			   false);
}

static __always_inline bool clock_is_asleep(const struct thread_clock *clock)
{
	return clock->state >= PART_SLEEPING && !clock->queued_ns;
}

static __always_inline void clock_wake(struct thread_clock *clock, struct task_struct *task,
				       __u64 now)
{
	if (!clock_is_asleep(clock))
		return;
	clock->woken_ns = now;
	/* If the wake-up picks another CPU, sched_migrate_task follows. */
	join_queue(clock, kernel_throttles_tasks() ? NULL : throttling_queue(task, false),
		   BPF_CORE_READ(task, wake_cpu), now, false);
}

static __always_inline void clock_migrate(__u32 slot, struct task_struct *task, __u32 cpu)
{
	struct thread_clock *clock = clock_at(slot);
	__u64 now, from;

	if (!clock || !clock->queued_ns)
		return;
	now = bpf_ktime_get_ns();
	from = settle_wait(slot, now);
	if (from)
		credit_running_task(&clock->span, clock, clock, task, from, now);
	leave_queue(clock);
	join_queue(clock, clock->cfs_rq ? queue_on_cpu((struct cfs_rq *)clock->cfs_rq, cpu) : NULL,
		   cpu, now, false);
}

/* Fills in a span's parts. `asleep` is how much of it the thread slept or was stopped. */
static __always_inline void split_span(__u64 *ns, __u32 state, __u64 length, __u64 asleep,
				       __u64 throttled)
{
	asleep = asleep < length ? asleep : length;
	throttled = throttled < length - asleep ? throttled : length - asleep;
	ns[PART_ON_CPU] = 0;
	ns[PART_RUN_QUEUE] = length - asleep - throttled;
	ns[PART_THROTTLED] = throttled;
	ns[PART_SLEEPING] = state == PART_SLEEPING ? asleep : 0;
	ns[PART_STOPPED] = state == PART_STOPPED ? asleep : 0;
}

static __always_inline __u64 asleep_until_woken(const struct thread_clock *clock)
{
	return clock->woken_ns > clock->since_ns ? clock->woken_ns - clock->since_ns : 0;
}

/* Ends the span, and leaves it in `clock->span`. Returns its length, or 0 if none was open. */
static __always_inline __u64 clock_switch_in(struct thread_clock *clock, __u32 slot, __u64 now)
{
	__u64 length =
		clock->state == PART_ON_CPU || now < clock->since_ns ? 0 : now - clock->since_ns;

	if (clock->queued_ns && now >= clock->queued_ns + SHORTEST_EXAMINED_WAIT_NS)
		settle_wait(slot, now);
	leave_queue(clock);
	split_span(clock->span.ns, clock->state, length, asleep_until_woken(clock),
		   clock->span.ns[PART_THROTTLED]);
	clock->since_ns = now;
	clock->state = PART_ON_CPU;
	return length;
}

static __always_inline void copy_split(struct time_split *to, const struct time_split *from)
{
	bpf_probe_read_kernel(to, sizeof(*to), from);
}

/*
 * The open span so far, from any CPU; all zero if there is none. Of the holders on the thread's
 * present CPU, it has only the running task.
 */
static __noinline __attribute__((unused)) void clock_read_span(struct time_split *split,
							       const struct thread_clock *clock,
							       struct task_struct *task, __u64 now)
{
	__u64 since = clock->since_ns, queued = clock->queued_ns, asleep, throttled;
	__u32 state = clock->state;

	if (state == PART_ON_CPU || now < since) {
		/* A helper that fails zeroes its destination, in far fewer instructions to verify.
		 */
		bpf_probe_read_kernel(split, sizeof(*split), NULL);
		return;
	}
	copy_split(split, &clock->span);
	throttled = throttled_on_this_cpu(clock, now);
	asleep = queued || !task_state(task) ? asleep_until_woken(clock) : now - since;
	split_span(split->ns, state, now - since, asleep, split->ns[PART_THROTTLED] + throttled);
	if (queued)
		credit_running_task(split, clock, NULL, task, queued + throttled, now);
}
