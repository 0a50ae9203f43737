/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Snapshots: the stacks of a thread in a busy stretch.
 *
 * Only the running task's user stack can be read, and nobody knows at a switch out how long the
 * thread will be away. So it is copied at each one, held while the thread is off its CPU, and sent
 * only if the stretch has turned out to be long.
 *
 * Each CPU has a few snapshots, which it alone claims, with interrupts off. Any CPU releases one.
 * It has one more, for what is sent as soon as it is taken.
 */
#pragma once

#include "caller_hint.bpf.h"
#include "epollcount/stalls.bpf.h"
#include "mmap_lock.bpf.h"

/* By then user space has asked for the snapshot of a stall, so another thread may have it. */
#define SNAPSHOT_KEPT_NS(stall_ns) (1000000000ULL + (stall_ns))

/* User space sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct snapshot);
} snapshots SEC(".maps");

static __always_inline struct snapshot *snapshot_at(__u32 index)
{
	return bpf_map_lookup_elem(&snapshots, &index);
}

static __always_inline struct user_stack_copy *user_stack_at(__u32 index)
{
	struct snapshot *snapshot = snapshot_at(index);

	return snapshot ? &snapshot->user : NULL;
}

DEFINE_COPY_USER_STACK(user_stack_at)

static __always_inline __u32 spare_snapshot(void)
{
	return bpf_get_smp_processor_id() * (settings.snapshots_per_cpu + 1);
}

static __always_inline void reset_snapshot(struct snapshot *snapshot, __u32 owner, __u64 since)
{
	snapshot->owner = owner;
	snapshot->since_ns = since;
	snapshot->waits_for_io = snapshot->waits_for_mmap_lock = false;
	snapshot->kernel.count = snapshot->waker_chain.count = 0;
	snapshot->user.start = snapshot->user.end = 0;
}

/* Gives the thread an empty snapshot for the span that began at `since`, if this CPU has one free.
 */
__noinline int claim_snapshot(__u32 thread_slot, __u64 since, __u64 now)
{
	struct thread *thread = thread_at(thread_slot);
	const __u64 kept_ns = SNAPSHOT_KEPT_NS(settings.stall_ns);
	struct snapshot *snapshot = NULL;
	__u32 index = spare_snapshot();

	for (__u64 i = 1; i <= MAX_SNAPSHOTS_PER_CPU && i <= settings.snapshots_per_cpu; i++) {
		snapshot = snapshot_at(++index);
		if (!snapshot)
			return 0;
		if (!snapshot->owner || now >= snapshot->since_ns + kept_ns)
			break;
		snapshot = NULL;
	}
	if (snapshot && thread) {
		reset_snapshot(snapshot, thread_slot, since);
		thread->snapshot = index;
	}
	return 0;
}

static __always_inline struct snapshot *held_snapshot(const struct thread *thread)
{
	struct snapshot *snapshot = thread->snapshot ? snapshot_at(thread->snapshot) : NULL;

	return snapshot && snapshot->owner == thread->slot ? snapshot : NULL;
}

static __always_inline void take_kernel_chain(void *context, struct kernel_chain *chain)
{
	long size = bpf_get_stack(context, chain->frames, sizeof(chain->frames), 0);

	chain->count = size > 0 ? (__u64)size / sizeof(chain->frames[0]) : 0;
	take_tracepoint_hints(&chain->hints, context, chain->frames);
}

/* Snapshots of short stalls may fill half of the ring, and those of stalls three quarters. */
static __always_inline void send_snapshot(struct snapshot *snapshot, __u32 loop, __u64 start,
					  __u64 now)
{
	__u64 size = snapshot->user.end;

	snapshot->key = (struct stall_key){ RECORD_SNAPSHOT, loop, start };
	if (!ring_is_below(now - start > settings.stall_ns / 2 ? 6 : 4))
		return;
	OPAQUE(size);
	if (size <= USER_STACK_SIZE)
		bpf_ringbuf_output(&stall_records, snapshot,
				   __builtin_offsetof(struct snapshot, user.bytes) + size,
				   wakeup_flag());
}

/* For a stall that goes on. The thread may be switched in meanwhile: user space checks. */
__noinline int send_held_snapshot(__u32 slot, __u64 start)
{
	const struct row *loop = row_at(slot);
	const struct thread *thread = loop ? thread_at(loop->left_thread) : NULL;
	const struct snapshot *held = thread ? held_snapshot(thread) : NULL;
	struct snapshot *copy;

	if (!held || !ring_is_below(6))
		return 0;
	copy = bpf_ringbuf_reserve(&stall_records, sizeof(*copy), 0);
	if (!copy)
		return 0;
	bpf_probe_read_kernel(copy, sizeof(*copy), held);
	copy->key = (struct stall_key){ RECORD_SNAPSHOT, slot, start };
	__builtin_memset(copy->weights, 0, sizeof(copy->weights));
	bpf_ringbuf_submit(copy, BPF_RB_NO_WAKEUP);
	return 0;
}
