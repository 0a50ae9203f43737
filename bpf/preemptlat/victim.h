/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The victim table's slots and ring records, which preemptlat's BPF and user space share. */
#pragma once

#include "preemptlat.h"

/* Slots of the victim table come in sets, and a thread's id picks its set. */
#define VICTIM_SET_SIZE 16
#define VICTIM_FREED 0xffffffff

struct victim_set {
	/* The kernel's own thread ids; or VICTIM_FREED; or 0 from the first unused slot on. */
	__u32 ids[VICTIM_SET_SIZE];
};

/* These only grow. */
struct wait_counts {
	__u64 total_ns, preempted, over_threshold;
	__u64 octaves[HISTOGRAM_OCTAVES];
};

/* Names one thread for the whole run, since ids and slots are used again. */
struct victim_key {
	__u64 claimed_ns, id;
};

struct victim {
	/* `claimed_ns` is 0 while the slot is free or being filled in. */
	struct victim_key key;
	struct task_name name;
	/* Both are by the interval's lowest bit: user space reads the one that BPF has left. */
	struct wait_counts counts[2];
	struct {
		__u64 interval, ns;
	} longest[2];

	/* The rest is BPF's own, and describes the wait that is open. */
	__u64 task;
	/* How late the timer that woke it was, if over the threshold; and on which CPU. */
	__u64 late_timer_ns;
	__u32 timer_cpu;
	/* If it has been moved: where it waited longest, and how long. */
	__u32 earlier_cpu;
	__u64 earlier_cpu_ns;
	__u8 is_watched, was_preempted;
	/* Its clock has holders or throttled time, which the next wait must clear. */
	__u8 was_examined;
	/* The rest is set with `was_examined`: see struct wait_record. */
	__u8 is_lower_bound;
	__s32 timer_priority;
	struct task_name timer_thread;
};

SHARED_INLINE __u64 longest_wait(const struct victim *victim, __u32 interval)
{
	return victim->longest[interval & 1].interval == interval ? victim->longest[interval & 1].ns
								  : 0;
}

struct victim_exit_record {
	__u32 type, interval;
	struct victim victim;
};

/* A victim's wait for a CPU that was over the threshold. */
struct wait_record {
	__u32 type, interval;
	struct victim_key key;
	struct task_name name;
	/* `ns` includes `late_timer_ns`, which came first. */
	__u64 end_ns, ns, late_timer_ns;
	/* `cpu` is the one on which it waited longest. */
	__u32 cpu, timer_cpu;
	__s32 priority;
	/* `is_open`: the thread is still waiting. */
	__u8 was_preempted, was_rt_throttled, is_open;
	/* The wait began before the run, or with a timer whose lateness is known only in ticks. */
	__u8 is_lower_bound;
	/* The thread that ran the late timer. No `comm` if an interrupt did. */
	struct task_name timer_thread;
	__s64 timer_priority;
	__u64 cgroup_id;
	struct time_split time;
	struct held_by_rank held;
};

enum victim_loss {
	LOST_VICTIM,
	LOST_WAIT,
	VICTIM_LOSSES,
};
