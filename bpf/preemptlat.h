/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The settings, per-CPU state and ring records that preemptlat's BPF and user space share. */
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

/* Tells the programs in handlers.bpf.h, which serve both engines, whose hooks to call. */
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

/*
 * What one CPU measured of one kind. Each CPU has two slots of these: BPF writes current_slot while
 * user space reads the other, and user space swaps them at the end of each interval.
 */
struct measurements {
	__u64 over_threshold;
	/* Latency events that found no room in the ring. */
	__u64 dropped;
	/* Sections and wake-ups whose length is unknown. */
	__u64 unmeasured;
	struct histogram histogram;
};

struct linear_histogram {
	__u64 counts[LINEAR_BUCKETS + 1];
};

/* A preempt-off or irq-off section in progress. For the canary: its wait for the CPU. */
struct open_section {
	/* 0 if none is open. */
	__u64 start_ns;
	/* The tracepoint's two arguments: see latency_record.opened_at. */
	__u64 site[2];
	/*
	 * Time in handlers. Valid only if handler_times_start_ns equals start_ns, so that opening a
	 * section need not clear it.
	 */
	__u64 handler_times_start_ns, softirq_ns, hardirq_ns;
};

struct handler_run {
	__u64 start_ns, end_ns;
	/* The handler's address, or 0 if unknown; for a softirq, its number. */
	__u64 handler_id;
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

/* A sample that an interrupt took while a section was still open. */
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
	/* When its timer fired on another CPU; 0 once the wake-up has reached this one. */
	__u64 remote_wakeup_ns;
	__u64 deadline_ns;
	/* When it last got the CPU without a timer wake-up, as after SIGCONT. */
	__u64 resumed_ns;
	/* From the last deadline until it got the CPU. The thread reads this to set the next. */
	__u64 delay_ns;
	__u64 waited_ns[WAIT_REASONS];
	/* A stretch is the part of a wait between two task switches. */
	__u64 stretch_start_ns, longest_stretch_ns;
	__u32 is_throttled;
	__s32 priority;
	/* The task that had the CPU for the longest stretch. */
	__u64 holder_task;
	struct task_info holder;
	struct call_chain holder_stack;
};

struct cpu_state {
	struct open_section open[KINDS];
	/* Whether the CPU is idle or in a KVM guest; and if so, how many handlers are running. */
	__u32 is_paused, paused_depth;
	/* 1 + the preempt count seen in a timer interrupt of preemptible code; 0 until known. */
	__s64 preemptible_count;
	/* enter_timer() opened the running hardirq, which has no tracepoint of its own. */
	__u64 timer_opened_hardirq;
	struct handler_run running[LEVELS], last_slow;
	struct measurements measured[2][KINDS];
	struct inside_sample inside;
	struct canary_state canary;
};
ASSERT_SIZE(struct cpu_state, 18536);

/* The ring record of a latency event: a measurement over the threshold. cause.c classifies it. */
struct latency_record {
	__u64 end_ns, ns;
	/* A sequence number: over_threshold of its CPU, slot and kind, this event included. */
	__u64 number;
	__u32 cpu;
	__u8 kind, slot;
	/* Of the code that the interrupt came in: see struct inside_sample. */
	__u8 interrupted_mode, inside_in_softirq;
	struct task_info task;
	/* Each is the direct caller, then the first one outside the lock functions, or 0. */
	__u64 opened_at[2], closed_at[2];
	__u64 softirq_ns, hardirq_ns;
	__u64 handler;
	__u64 waited_ns[WAIT_REASONS];
	/* -1 if unknown. */
	__s64 preempt_count;
	/* The code bytes just before the instruction that a late timer interrupted. */
	__u8 code[LATENCY_CODE_BYTES];
	struct call_chain inside, end;
};
ASSERT_SIZE(struct latency_record, 1208);
