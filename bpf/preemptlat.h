/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#pragma once

#include "histogram.h"
#include "target.h"

#define LATENCY_MAX_FRAMES 64
#define LATENCY_CODE_BYTES 16
#define LINEAR_BUCKETS 4096

enum latency_kind {
	KIND_PREEMPT,
	KIND_IRQ,
	KINDS,
};

/* Timer callbacks run inside a hardirq, and hardirqs on top of softirqs. */
enum handler_level {
	LEVEL_SOFTIRQ,
	LEVEL_HARDIRQ,
	LEVEL_TIMER,
	LEVELS,
};

/* Tells the shared programs, which follow interrupt handlers, whose hooks to call. */
enum engine_id {
	ENGINE_TRACE,
	ENGINE_CANARY,
};

struct preemptlat_settings {
	__u64 threshold_ns;
	/* 0 if not in use. */
	__u64 stop_above_ns, linear_width_ns;
	__u64 ring_size;
	__u8 measures[KINDS];
	/* An enum engine_id. */
	__u8 engine;
	__u8 kernel_is_preemptible;
	__u8 padding[4];
};
ASSERT_SIZE(struct preemptlat_settings, 40);

/* From kallsyms; 0 where it lacks one. All but the first two are per-CPU variables. */
struct kernel_addresses {
	__u64 per_cpu_offsets, softirq_actions;
	__u64 runqueue, interrupted_registers, preempt_count, hot_variables;
};
ASSERT_SIZE(struct kernel_addresses, 48);

/* What one CPU measured of one kind. Intervals take turns between two of these. */
struct measurements {
	__u64 over_threshold;
	/* Cases over the threshold that found no room in the ring. */
	__u64 dropped;
	/* Sections and wake-ups whose length could not be had. */
	__u64 unmeasured;
	struct histogram histogram;
};

struct linear_histogram {
	__u64 counts[LINEAR_BUCKETS + 1];
};

/* For the canary, the "section" is its wait for the CPU. */
struct open_section {
	/* 0 if none is open. */
	__u64 start_ns;
	__u64 site[2];
	/* Time in handlers, valid if `handlers_of` equals start_ns: opening need not clear it. */
	__u64 handlers_of, softirq_ns, hardirq_ns;
};

struct handler_run {
	__u64 start_ns, end_ns;
	/* The function; for a softirq, its number. */
	__u64 what;
	__u64 level;
};

struct call_chain {
	__u64 count;
	__u64 frames[LATENCY_MAX_FRAMES];
};

struct task_info {
	__u32 pid, tid;
	char comm[COMM_SIZE];
	__u32 is_idle, padding;
};

enum interrupted_mode {
	INTERRUPTED_UNKNOWN,
	INTERRUPTED_USER,
	INTERRUPTED_KERNEL,
};

/* What an interrupt saw of a section that was still open. */
struct inside_sample {
	__u64 section_start_ns, time_ns;
	__u64 task;
	__u32 in_softirq;
	__u32 mode;
	struct call_chain stack;
};

/* The canary's wait, by what held the CPU meanwhile. */
enum wait_reason {
	WAIT_UNPREEMPTED,
	WAIT_OUTRANKED,
	WAIT_THROTTLED,
	WAIT_REASONS,
};

struct canary_state {
	__u64 task;
	/* Set when its timer has fired on another CPU, until the news arrives on this one. */
	__u64 remote_wakeup_ns;
	__u64 deadline_ns;
	/* When it last got the CPU other than from its timer, as after SIGCONT. */
	__u64 resumed_ns;
	/* For the thread: how late it last got the CPU. */
	__u64 delay_ns;
	__u64 waited_ns[WAIT_REASONS];
	/* The stretch since the last task switch, and the longest one so far. */
	__u64 stretch_start_ns, longest_stretch_ns;
	__u32 is_throttled;
	__s32 priority;
	__u64 holder_task;
	struct task_info holder;
	struct call_chain holder_stack;
};

struct cpu_state {
	struct open_section open[KINDS];
	/* Asleep, or running a KVM guest; and then, how many handlers are running. */
	__u32 is_paused, paused_depth;
	/* One more than the preempt count that a timer sees on top of preemptible code; or 0. */
	__s64 preemptible_count;
	/* The hardirq that is running was opened by a timer's callback, and ends with it. */
	__u64 timer_opened_hardirq;
	struct handler_run running[LEVELS], last_slow;
	struct measurements measured[2][KINDS];
	struct inside_sample inside;
	struct canary_state canary;
};
ASSERT_SIZE(struct cpu_state, 18536);

/* The facts of one case over the threshold. User space draws the conclusions. */
struct latency_record {
	__u64 end_ns, ns;
	/* Its CPU, slot and kind had this many cases with it. */
	__u64 number;
	__u32 cpu;
	__u8 kind, slot;
	/* Of what an interrupt stopped: see struct inside_sample. */
	__u8 interrupted_mode, inside_in_softirq;
	struct task_info task;
	/* Each is the direct caller, then the first one outside the lock functions, or 0. */
	__u64 opened_at[2], closed_at[2];
	__u64 softirq_ns, hardirq_ns;
	__u64 handler;
	__u64 waited_ns[WAIT_REASONS];
	/* -1 if unknown. */
	__s64 preempt_count;
	/* What precedes the instruction that a late timer interrupted. */
	__u8 code[LATENCY_CODE_BYTES];
	struct call_chain inside, end;
};
ASSERT_SIZE(struct latency_record, 1208);
