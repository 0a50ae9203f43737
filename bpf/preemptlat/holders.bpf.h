/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Records who had a CPU while victims waited for it.
 *
 * The scheduler clock keeps each CPU's latest runs. A burst of short ones would push out the long
 * run that made the wait, so long runs move on to a second ring.
 */
#pragma once

#include "preemptlat/state.bpf.h"
#include "sched_clock.bpf.h"

#define SHORTEST_KEPT_RUN_NS 200000

/* `oldest` is about to be overwritten, and its end is the start of `second`. */
static __always_inline void keep_if_long(struct cpu_state *cpu, const struct cpu_run *oldest,
					 const struct cpu_run *second)
{
	struct long_run *kept;

	if (second->end_ns < oldest->end_ns + SHORTEST_KEPT_RUN_NS)
		return;
	kept = &cpu->long_runs[cpu->long_run_count++ % LONG_RUNS];
	kept->start_ns = oldest->end_ns;
	kept->run = *second;
}

/* As clock_note_run(), but one task's runs are joined if only the canary thread came between. */
static __always_inline void note_run(struct cpu_state *cpu, struct cpu_runs *runs,
				     struct task_struct *task, __u64 id, __u64 now, bool is_typed)
{
	__u64 count = runs->count;
	struct cpu_run *run = &runs->runs[(count - 1) % RECENT_RUNS];
	__s32 priority = READ_FIELD(is_typed, task, prio);

	if ((__u32)run->id == id && run->priority == priority) {
		count--;
	} else {
		run = &runs->runs[count % RECENT_RUNS];
		keep_if_long(cpu, run, &runs->runs[(count + 1) % RECENT_RUNS]);
		run->id = (__s32)id;
		run->priority = priority;
	}
	run->end_ns = now;
	runs->count = count + 1;
	if (!id) {
		run->task.comm[0] = '\0';
	} else if (!is_typed || target_settings.pid_namespace) {
		name_current_task(&run->task);
	} else {
		run->task.pid = (__u32)task->tgid;
		run->task.tid = id;
		copy_typed_comm(run->task.comm, task);
	}
}

/* As credit_run(), for the second ring. */
__noinline int credit_long_run(__u32 slot, __u32 age, __u64 from)
{
	struct thread_clock *clock = clock_at(slot);
	__u32 number = clock ? clock->cpu : 0;
	const struct cpu_state *cpu = bpf_map_lookup_elem(&cpus, &number);
	const struct long_run *kept;

	if (!clock || !cpu)
		return false;
	kept = &cpu->long_runs[(cpu->long_run_count - 1 - age) % LONG_RUNS];
	if (kept->run.end_ns <= from)
		return false;
	credit_holder(clock, &kept->run,
		      kept->run.end_ns - (kept->start_ns > from ? kept->start_ns : from));
	return true;
}

/* Credits those since `from`, unless that is 0, on the clock's CPU. */
__noinline int credit_long_runs(__u32 slot, __u64 from)
{
	for (__u32 age = 0; from && age < LONG_RUNS && credit_long_run(slot, age, from); age++)
		;
	return 0;
}
