/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Where a thread's time went: the types that sched_clock.bpf.h shares with user space. */
#pragma once

#include "target.h"

enum time_part {
	PART_ON_CPU,
	PART_RUN_QUEUE,
	PART_THROTTLED,
	PART_SLEEPING,
	PART_STOPPED,
	TIME_PARTS,
};

/* The ids are 0 for a task outside our PID namespace. */
struct __attribute__((aligned(8))) task_name {
	__u32 pid, tid;
	char comm[COMM_SIZE];
};

/* A task that had the CPU while a watched thread was on the run queue. Unused if `ns` is 0. */
struct holder {
	struct task_name task;
	__u64 ns;
};

#define MAX_HOLDERS 4

struct time_split {
	__u64 ns[TIME_PARTS];
	struct holder holders[MAX_HOLDERS];
};

/* A wait for a CPU by what had that CPU, as far as the recorded runs reach back. */
struct held_by_rank {
	/* Real-time tasks of the thread's priority or above; any other task; and no task. */
	__u64 outranking_ns, other_ns, idle_ns;
};

/* A "span" is the time from a thread's switch out to its next switch in. */
struct thread_clock {
	/* The last switch, in or out; and the last wake-up, which may be of an earlier span. */
	__u64 since_ns, woken_ns;
	/* When the thread became runnable on `cpu`; 0 if it is not waiting for a CPU. */
	__u64 queued_ns;
	/* Its cfs_rq then, or 0 if it cannot be throttled; and that queue's throttle counters. */
	__u64 cfs_rq, throttled_before, throttle_began;
	__u32 cpu;
	/* An enum time_part: how the span began, or PART_ON_CPU if none is open. */
	__u32 state;
	/* The last span. While one is open, only what is settled of it: its time on other CPUs. */
	struct time_split span;
	/* Only for a tool that sets `priority` here and in each run, and that clears `held`. */
	struct held_by_rank held;
	__s64 priority;
};

/* A tool may ask for more before it includes this header: a power of two. */
#ifndef RECENT_RUNS
#define RECENT_RUNS 32
#endif
#define IDLE_PRIORITY 140 /* MAX_PRIO */

struct cpu_runs {
	/* Watched threads on this CPU's run queue. Runs are recorded only while there are any. */
	__u32 waiters;
	/* How many runs have been recorded. */
	__u32 count;
	struct cpu_run {
		__u64 end_ns;
		/* No `comm` for the idle task. */
		struct task_name task;
		/* The kernel's own `prio` and `pid`. */
		__s32 priority, id;
	} runs[RECENT_RUNS];
};

SHARED_INLINE __u64 first_word_of(const char *comm)
{
	__u64 word;

	__builtin_memcpy(&word, __builtin_assume_aligned(comm, 8), sizeof(word));
	return word;
}

SHARED_INLINE bool is_same_task(const struct task_name *a, const struct task_name *b)
{
	/* Tasks outside our PID namespace differ only by name. */
	return a->tid == b->tid && (a->tid || first_word_of(a->comm) == first_word_of(b->comm));
}

/* A new holder takes the place of the shortest if it is longer, so the times are lower bounds. */
SHARED_INLINE void time_split_add_holder(struct time_split *split, const struct task_name *task,
					 __u64 ns)
{
	struct holder *shortest = split->holders;

	for (int i = 0; i < MAX_HOLDERS; i++) {
		struct holder *holder = &split->holders[i];

		if (holder->ns && is_same_task(&holder->task, task)) {
			holder->ns += ns;
			return;
		}
		if (holder->ns < shortest->ns)
			shortest = holder;
	}
	if (ns > shortest->ns) {
		shortest->task = *task;
		shortest->ns = ns;
	}
}
