/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The victim table: a slot for each watched thread, in `victims` and in the scheduler's `clocks`.
 *
 * A thread's id picks a set of slots, and `victim_sets` says which thread has each. BPF claims a
 * slot when it first sees the thread, and frees it at the thread's last task switch, sending its
 * counts through the ring. User space only reads: it subtracts its previous reading, and trusts one
 * only if the slot's key is the same before and after.
 *
 * When a thread other than the main one calls exec, the two swap ids: see de_thread(). Each id then
 * leads to the other's slot, so a slot also has its task's address. The caller frees both slots,
 * and claims a new one. The former main thread, which is exiting, is no longer followed.
 *
 * There is no lock, and BPF has no compare-and-swap before Linux 5.12. If two CPUs claim one slot
 * in the same instant, one thread keeps it, and the other claims again at its next hook.
 */
#pragma once

#include "preemptlat/events.bpf.h"
#include "preemptlat/holders.bpf.h"
#include "preemptlat/victim.h"

/* No thread's. Waits that are still open are worked out in this slot's clock. */
#define SPARE_SLOT 0

/* User space sets the sizes of both. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct victim_set);
} victim_sets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct victim);
} victims SEC(".maps");

__u64 victim_losses[VICTIM_LOSSES];

static __always_inline void count_victim_loss(enum victim_loss loss)
{
	__sync_fetch_and_add(&victim_losses[loss], 1);
}

static __always_inline struct victim *victim_at(__u32 slot)
{
	return bpf_map_lookup_elem(&victims, &slot);
}

static __always_inline __u64 set_number(__u64 id)
{
	return id & (settings.victim_sets - 1);
}

static __always_inline struct victim_set *set_of(__u64 id)
{
	__u32 number = set_number(id);

	return bpf_map_lookup_elem(&victim_sets, &number);
}

/* Slots are numbered from 1. */
static __always_inline __u64 slot_in_set(__u64 id, __u64 index)
{
	return 1 + set_number(id) * VICTIM_SET_SIZE + index;
}

__noinline __u32 search_set(__u32 id)
{
	const struct victim_set *set = set_of(id);

	for (__u32 i = 0; set && i < VICTIM_SET_SIZE && set->ids[i]; i++)
		if (set->ids[i] == id)
			return slot_in_set(id, i);
	return 0;
}

/* The thread's slot, or 0. Most sets have one thread or none. */
static __always_inline __u64 find_victim(__u64 id)
{
	const struct victim_set *set = set_of(id);

	if (!set || !set->ids[0])
		return 0;
	return set->ids[0] == id ? slot_in_set(id, 0) : search_set(id);
}

static __always_inline __u32 find_free_slot(__u32 id)
{
	const struct victim_set *set = set_of(id);

	for (__u32 i = 0; set && i < VICTIM_SET_SIZE; i++)
		if (!set->ids[i] || set->ids[i] == VICTIM_FREED)
			return slot_in_set(id, i);
	return 0;
}

static __always_inline void set_owner(__u32 slot, __u32 id)
{
	__u32 number = (slot - 1) / VICTIM_SET_SIZE;
	struct victim_set *set = bpf_map_lookup_elem(&victim_sets, &number);

	if (set)
		set->ids[(slot - 1) % VICTIM_SET_SIZE] = id;
}

/* 0 if the thread's set is full. */
__noinline __u32 claim_victim(__u64 address, __u32 id, __u64 now)
{
	struct task_struct *task = (struct task_struct *)address;
	__u32 slot = find_free_slot(id);
	struct thread_clock *clock = clock_at(slot);
	struct victim *victim = victim_at(slot);

	if (!slot || !clock || !victim) {
		count_victim_loss(LOST_VICTIM);
		return 0;
	}
	set_owner(slot, id);
	__builtin_memset(victim, 0, sizeof(*victim));
	name_task(&victim->name, task);
	victim->task = address;
	victim->key.id = id;
	leave_queue(clock);
	victim->was_examined = true;
	clock->since_ns = clock->woken_ns = 0;
	clock->state = task_is_on_cpu(task) ? PART_ON_CPU : PART_SLEEPING;
	__asm__ volatile("" ::: "memory");
	victim->key.claimed_ns = now;
	return slot;
}

__noinline int release_victim(__u32 slot)
{
	struct victim *victim = victim_at(slot);
	struct thread_clock *clock = clock_at(slot);
	struct victim_exit_record *record;

	if (!victim || !clock)
		return 0;
	leave_queue(clock);
	/* It holds all of the thread's counts, so it may fill more than a single event may. */
	record = ring_is_below(7) ? bpf_ringbuf_reserve(&events, sizeof(*record), 0) : NULL;
	if (record) {
		record->type = RING_VICTIM_EXIT;
		record->interval = current_interval;
		bpf_probe_read_kernel(&record->victim, sizeof(record->victim), victim);
	}
	victim->key.claimed_ns = 0;
	set_owner(slot, VICTIM_FREED);
	if (record)
		bpf_ringbuf_submit(record,
				   ring_is_below(2) ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP);
	else
		count_victim_loss(LOST_WAIT);
	return 0;
}
