/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Fills in the record of a latency event, and sends it to user space. */
#pragma once

#include "preemptlat/task.bpf.h"

/* User space sets this before it sleeps with no timeout. The next event wakes it. */
volatile __u32 reader_is_asleep;

static __always_inline __u64 overlap(__u64 start, __u64 end, const struct latency_record *record)
{
	__u64 record_start = record->end_ns - record->ns;

	if (start < record_start)
		start = record_start;
	return end > start ? end - start : 0;
}

static __always_inline __u64 slow_overlap(const struct cpu_state *cpu, enum handler_level context,
					  const struct latency_record *record)
{
	return overlap(cpu->last_slow[context].start_ns, cpu->last_slow[context].end_ns, record);
}

static __always_inline void add_slow_handlers(const struct cpu_state *cpu,
					      struct latency_record *record)
{
	__u64 soft = cpu->last_slow[LEVEL_SOFTIRQ].handler_id;

	if (slow_overlap(cpu, LEVEL_HARDIRQ, record) >= record->ns / 4)
		record->handlers[LEVEL_HARDIRQ] = cpu->last_slow[LEVEL_HARDIRQ].handler_id;
	if (slow_overlap(cpu, LEVEL_SOFTIRQ, record) < record->ns / 4)
		return;
	record->softirq = (__u32)cpu->last_slow[LEVEL_SOFTIRQ].softirq;
	if (soft >= FIRST_HANDLER_ADDRESS)
		record->handlers[LEVEL_SOFTIRQ] = soft;
}

/* A record that is not counted as a latency event. NULL if the ring is full. */
static __always_inline struct latency_record *
begin_record(const struct cpu_state *cpu, enum latency_kind kind, __u64 ns, __u64 now)
{
	struct latency_record *record = bpf_ringbuf_reserve(&events, sizeof(*record), 0);

	if (!record)
		return NULL;
	__builtin_memset(record, 0, __builtin_offsetof(struct latency_record, task));
	record->inside.count = record->end.count = 0;
	record->type = RING_LATENCY;
	record->end_ns = now;
	record->ns = ns;
	record->cpu = bpf_get_smp_processor_id();
	record->kind = kind;
	record->preempt_count = -1;
	add_slow_handlers(cpu, record);
	return record;
}

static __always_inline void stop_if_above_limit(__u64 ns)
{
	if (settings.stop_above_ns && ns > settings.stop_above_ns)
		target_state.live = false;
}

/* The last quarter of the ring is kept for new maxima, so that a flood cannot hide the worst. */
static __always_inline struct latency_record *
begin_event(struct cpu_state *cpu, enum latency_kind kind, __u32 slot, __u64 ns, __u64 now)
{
	struct measurements *measured = &cpu->measured[slot][kind];
	struct latency_record *record = NULL;

	measured->over_threshold++;
	stop_if_above_limit(ns);
	if (ns == measured->histogram.max_ns || ring_is_below(6))
		record = begin_record(cpu, kind, ns, now);
	if (!record) {
		measured->dropped++;
		return NULL;
	}
	record->number = measured->over_threshold;
	record->slot = (__u8)slot;
	return record;
}

/* Waking user space for every event would disturb what it measures. */
static __always_inline void submit_event(void *record)
{
	bool is_urgent = !target_state.live || reader_is_asleep || !ring_is_below(2);

	if (is_urgent)
		reader_is_asleep = false;
	bpf_ringbuf_submit(record, is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Unless one timer function took most of the time, a softirq's handler is its action. */
static __always_inline void add_softirq_action(struct latency_record *record)
{
	if (record->softirq_ns && !record->handlers[LEVEL_SOFTIRQ] && addresses.softirq_actions)
		record->handlers[LEVEL_SOFTIRQ] =
			read_word(addresses.softirq_actions + 8ULL * record->softirq);
}

static __always_inline void add_handler_times(const struct open_section *section, __u64 start,
					      struct latency_record *record)
{
	if (section->handler_times_start_ns != start)
		return;
	record->softirq_ns = section->softirq_ns;
	record->hardirq_ns = section->hardirq_ns;
	record->own_ns = section->own_ns;
	record->softirq = (__u32)section->softirqs.id;
	record->handlers[LEVEL_SOFTIRQ] =
		majority_of(&section->timer_functions, section->softirq_ns);
	add_softirq_action(record);
}

static __always_inline void add_inside_sample(const struct cpu_state *cpu, __u64 start,
					      struct latency_record *record)
{
	if (cpu->inside.section_start_ns == start) {
		copy_stack(&record->inside, &cpu->inside.stack);
		record->inside_in_softirq = (__u8)cpu->inside.in_softirq;
		record->interrupted_mode = (__u8)cpu->inside.mode;
	}
}

/* Completes and sends a record, which may be NULL, from inside the interrupt that came late. */
static __always_inline void report_late_timer(void *ctx, struct cpu_state *cpu,
					      struct latency_record *record)
{
	const struct handler_run *hardirq = &cpu->running[LEVEL_HARDIRQ];
	const struct pt_regs *regs;

	if (!record)
		return;
	regs = interrupted_registers(cpu);
	describe_current(&record->task);
	record->interrupted_mode = mode_of(regs);
	record->inside_in_softirq = running_softirq(cpu);
	if (record->interrupted_mode != INTERRUPTED_USER)
		request_user_stack(cpu, &record->task, record->ns, record->end_ns);
	if (record->interrupted_mode == INTERRUPTED_KERNEL)
		bpf_probe_read_kernel(
			record->code, sizeof(record->code),
			(const void *)(instruction_pointer(regs) - sizeof(record->code)));
	/* Handlers that ran before the timer in this interrupt, or in one just before it. */
	if (hardirq->start_ns)
		record->hardirq_ns = overlap(hardirq->start_ns, record->end_ns, record);
	if (cpu->last_slow[LEVEL_HARDIRQ].end_ns <= hardirq->start_ns)
		record->hardirq_ns += slow_overlap(cpu, LEVEL_HARDIRQ, record);
	take_stack(ctx, &record->end);
	submit_event(record);
}

/* The same from the scheduler. The caller then sends the user stack. */
static __always_inline void report_late_switch(void *ctx, struct cpu_state *cpu,
					       struct latency_record *record)
{
	describe_current(&record->task);
	request_user_stack(cpu, &record->task, record->ns, record->end_ns);
	take_stack(ctx, &record->end);
	submit_event(record);
}
