/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The settings, per-CPU state and ring records that preemptlat's BPF and user space share. */
#pragma once

/* A victim may wait for a second, while threaded interrupts run every few milliseconds. */
#define RECENT_RUNS 256

#include "caller_hint.h"
#include "histogram.h"
#include "sched_clock.h"
#include "user_stack.h"

#define LATENCY_MAX_FRAMES 64
#define LATENCY_CODE_BYTES 16
#define LINEAR_BUCKETS 4096
#define FILE_DEPTH 8
#define FILE_NAME_SIZE 32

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

/* Tells the programs in handlers.bpf.h, which serve all engines, whose hooks to call. */
enum engine_id {
	ENGINE_TRACE,
	ENGINE_CANARY,
	ENGINE_PASSIVE,
};

struct preemptlat_settings {
	__u64 threshold_ns;
	/* 0 if not in use. */
	__u64 stop_above_ns, linear_width_ns;
	__u64 ring_size;
	/* The tick's period; and how often, on average, a CPU may copy a user stack. */
	__u64 tick_ns, user_stack_period_ns;
	/* The sets of the victim table, a power of two; 0 if no victims are watched. */
	__u32 victim_sets;
	__u32 own_pid;
	__u8 measures[KINDS];
	/* An enum engine_id. */
	__u8 engine;
	__u8 kernel_is_preemptible;
	/* Send each wait over the threshold, not only a victim's longest. */
	__u8 sends_every_wait;
	__u8 takes_user_stacks;
	/* With PREEMPT_RT, most timers run in a thread, which may have to wait. */
	__u8 timers_are_threaded;
	/* Fill in cpu_state.waits, which only the heat maps need. */
	__u8 counts_waits_by_cpu;
};
ASSERT_SIZE(struct preemptlat_settings, 64);

/* From kallsyms; 0 where it lacks one. All but the first three are per-CPU variables. */
struct kernel_addresses {
	__u64 tick_function, per_cpu_offsets, softirq_actions;
	__u64 runqueue, interrupted_registers, preempt_count, hot_variables;
};
ASSERT_SIZE(struct kernel_addresses, 56);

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

/* A majority vote by time (Boyer-Moore): if one candidate had over half, it is `id`. */
struct vote {
	__u64 id, lead_ns;
	/* Its time since it took the lead. */
	__u64 ns;
};

/* A preempt-off or irq-off section in progress. For the other engines: a wait for the CPU. */
struct open_section {
	/* 0 if none is open. */
	__u64 start_ns;
	/* The tracepoint's two arguments: see latency_record.opened_at. */
	__u64 site[2];
	/*
	 * Time in handlers. The rest is valid only if handler_times_start_ns equals start_ns, so
	 * that opening a section need not clear it.
	 */
	__u64 handler_times_start_ns, softirq_ns, hardirq_ns, own_ns;
	/* Hardirq time inside the softirq that is running. */
	__u64 nested_ns;
	/* Over softirq_ns: by the softirq's number, and by its main timer function or 0. */
	struct vote softirqs, timer_functions;
};

/* The hardirq that wakes a canary thread. */
#define OWN_HANDLER 1
/* Above every softirq's and vector's number, and below every function's address. */
#define FIRST_HANDLER_ADDRESS 4096

struct handler_run {
	__u64 start_ns, end_ns;
	/* The handler's address, or the number of a softirq or an x86 vector; 0 if unknown. */
	__u64 handler_id;
	/* In last_slow, where a softirq's handler_id may be a timer function: its number. */
	__u64 softirq;
};

/* A timer whose callback is running: see timers.bpf.h. */
struct running_timer {
	/* 0 if there is none. */
	__u64 address;
	/* 0 if its lateness is nobody's wait. */
	__u64 due_ns;
	/* It counts in ticks, so it may have been due up to two ticks earlier. */
	__u64 is_coarse;
};

struct call_chain {
	__u64 count;
	__u64 frames[LATENCY_MAX_FRAMES];
	struct caller_hints hints;
};

/* A file of /proc, /sys or the like. The names are innermost first, and may be cut short. */
struct kernel_file {
	/* Of its file system; 0 if there is no such file. */
	__u32 magic;
	/* How many names there are; FILE_DEPTH + 1 if the outermost are missing. */
	__u32 depth;
	char names[FILE_DEPTH][FILE_NAME_SIZE];
};

enum user_stack_status {
	USER_STACK_NONE,
	USER_STACK_REQUESTED,
	USER_STACK_OVER_BUDGET,
	USER_STACK_32BIT,
	USER_STACK_MEMORY_GONE,
};

/* The task that had the CPU, and what it had asked of the kernel. */
struct task_info {
	__u32 pid, tid;
	char comm[COMM_SIZE];
	__u8 is_idle, is_kernel_thread, is_exiting, is_32bit;
	/* Negative if it is in no system call. */
	__s32 syscall;
	/* In cgroup v2. */
	__u64 cgroup_id;
	/* An enum user_stack_status; and if it is requested, user_stack_record.number. */
	__u32 user_stack_status, user_stack_number;
	/* The file that the system call reads or writes. */
	struct kernel_file file;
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
	/* 1 + the number of the softirq that it interrupted, or 0. */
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
	/* When it last left the CPU, or got it without a timer wake-up, as after SIGCONT. */
	__u64 switched_ns;
	/* From the last deadline until it got the CPU. The thread reads this to set the next. */
	__u64 delay_ns;
	/* When a wait was last over the threshold. */
	__u64 last_event_ns;
	__u64 waited_ns[WAIT_REASONS];
	/* A stretch is the part of a wait between two task switches. */
	__u64 stretch_start_ns, longest_stretch_ns;
	__u32 is_throttled;
	__s32 priority;
	/* The task that had the CPU for the longest stretch. */
	__u64 holder_task, holder_left_ns;
	struct task_info holder;
	struct call_chain holder_stack;
};

struct passive_state {
	/* The task's thread flags as it entered the scheduler, for learn_need_resched(). */
	__u64 flags_on_entry;
	/* Sampled at each tick: the CPU was busy and ticking; and a task waited for it too. */
	__u64 ticking_ns, contended_ns;
};

/* A user stack that is to be copied once the CPU has left its section. */
struct user_stack_request {
	/* 0 if there is none. */
	__u64 task;
	/* The saved registers, which tell whether the task has been back in user code since. */
	__u64 ip, sp;
	/* When the budget of stacks is full again. */
	__u64 refilled_ns;
	__u32 number, is_copying;
};

#define LONG_RUNS 128

struct long_run {
	__u64 start_ns;
	struct cpu_run run;
};

struct cpu_state {
	struct open_section open[KINDS];
	/* Whether the CPU is idle or in a KVM guest; and if so, how many handlers are running. */
	__u32 is_paused, paused_depth;
	/* 1 + the preempt count seen in a timer interrupt of preemptible code; 0 until known. */
	__s64 preemptible_count;
	/* enter_timer() opened the running hardirq, which has no tracepoint of its own. */
	__u64 timer_opened_hardirq;
	/* The addresses of the CPU's struct rq and irq_regs, once looked up. */
	__u64 runqueue, irq_regs_variable;
	/* The task that the running softirq runs on. With PREEMPT_RT, others can preempt it. */
	__u64 softirq_task;
	struct running_timer hard_timer, soft_timer;
	__u64 soft_timer_task, soft_timer_function, soft_timer_start_ns;
	/* The timer functions of the running softirq, and their total time. */
	struct vote softirq_timers;
	__u64 softirq_timers_ns;
	/* The kernel's count of clock steps, and when a timer first saw that value. */
	__u64 clock_steps, clock_stepped_ns;
	/* With PREEMPT_RT: since when expired hrtimers have waited for their thread, or 0. */
	__u64 soft_timers_due_ns;
	/* Whether real-time tasks were throttled after the last timer; and when they last were. */
	__u64 is_rt_throttled, rt_throttled_ns;
	/* The kernel's id of the task that last gave the CPU to the canary thread. */
	__u64 displaced_by_canary;
	/* `last_slow` is by the context that the handler ran in: LEVEL_SOFTIRQ or LEVEL_HARDIRQ. */
	struct handler_run running[LEVELS], last_slow[LEVEL_TIMER];
	struct measurements measured[2][KINDS];
	struct inside_sample inside;
	struct user_stack_request user_stack;
	struct canary_state canary;
	struct passive_state passive;
	/* See holders.bpf.h. */
	__u64 long_run_count;
	struct long_run long_runs[LONG_RUNS];
	/* The victims' waits for this CPU, by octave. These only grow. */
	__u64 waits[HISTOGRAM_OCTAVES];
};
ASSERT_SIZE(struct cpu_state, 25896);

/* Each record in the ring starts with one of these, in 32 bits. */
enum ring_record {
	RING_LATENCY,
	RING_USER_STACK,
	RING_WAIT,
	RING_VICTIM_EXIT,
};

/* The ring record of a latency event: a measurement over the threshold. cause.c classifies it. */
struct latency_record {
	__u32 type, cpu;
	__u64 end_ns, ns;
	/*
	 * A sequence number: over_threshold of its CPU, slot and kind, this event included. It is 0
	 * in a record that no engine measured, and that serves only to explain a victim's wait.
	 */
	__u64 number;
	__u8 kind, slot;
	/* Of the code that the interrupt came in: see struct inside_sample. */
	__u8 interrupted_mode, inside_in_softirq;
	/* The number of the softirq that took most of softirq_ns. */
	__u32 softirq;
	/* Each is the direct caller, then the first one outside the lock functions, or 0. */
	__u64 opened_at[2], closed_at[2];
	/* No time is in two of these. The last is the hardirq that woke the canary thread. */
	__u64 softirq_ns, hardirq_ns, own_ns;
	/* As cpu_state.last_slow: a handler_id that took a quarter of the time, or 0. */
	__u64 handlers[LEVEL_TIMER];
	__u64 waited_ns[WAIT_REASONS];
	/* -1 if unknown. */
	__s64 preempt_count;
	/* The code bytes just before the instruction that a late timer interrupted. */
	__u8 code[LATENCY_CODE_BYTES];
	struct task_info task;
	struct call_chain inside, end;
};
ASSERT_SIZE(struct latency_record, 1752);

/* In the ring, it ends with the part of the stack that was copied. */
struct user_stack_record {
	__u32 type, cpu;
	__u64 number;
	struct user_stack_copy copy;
};
