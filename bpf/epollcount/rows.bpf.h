/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The row table: where calls are counted, and how it is shared with user space.
 *
 * Rows and threads live in arrays, whose lookups the kernel inlines. Hash maps only hand out their
 * slots: an insert with BPF_NOEXIST is the one atomic claim that there is before Linux 5.12.
 *
 * Only BPF writes a row. User space maps the arrays read-only, and subtracts what it read last
 * time. For any change it fills in `row_request` and runs change_row() through BPF_PROG_TEST_RUN.
 *
 * A row is free until find_or_add_row() claims its slot in `claims`, fills it in, publishes its key
 * in `row_slots`, marks it live and raises `rows_made`. When its task exits, end_row() removes the
 * key, so that the next task with that id gets a new row, and marks it ended. User space reads an
 * ended row at two more updates, since the process's other threads may still be on their way out.
 * It then asks for ROW_FREE, for a process together with its other rows, and the slot can be
 * claimed again.
 *
 * A thread's slot is taken at its first wait and given back at its exit, by BPF alone.
 */
#pragma once

#include "epollcount.h"
#include "map_access.bpf.h"
#include "target.bpf.h"

#define CLAIM_TRIES 32

#define ARRAY_MAP(name, value_type, size)                                                          \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__uint(map_flags, BPF_F_MMAPABLE);                                                 \
		__uint(max_entries, size);                                                         \
		__type(key, __u32);                                                                \
		__type(value, value_type);                                                         \
	} name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

#define HASH_MAP(name, key_type, value_type, size)                                                 \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_HASH);                                                   \
		__uint(max_entries, size);                                                         \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

const volatile struct epoll_settings settings;

__u64 losses[LOSSES];
/* The rows that are no process's; and all that were ever made, by which user space sees new ones.
 */
__u64 detail_rows, rows_made;

ARRAY_MAP(rows, struct row, EPOLL_ROWS);
ARRAY_MAP(measures, struct measures, EPOLL_ROWS);
ARRAY_MAP(threads, struct thread, EPOLL_THREADS);
HASH_MAP(row_slots, struct row_key, __u32, EPOLL_ROWS);
HASH_MAP(thread_slots, __u64, __u32, EPOLL_THREADS);
/* The slots in use: those of rows, and then those of threads. */
HASH_MAP(claims, __u32, __u8, EPOLL_ROWS + EPOLL_THREADS);

static __always_inline void add(__u64 *counter, __u64 amount)
{
	__sync_fetch_and_add(counter, amount);
}

static __always_inline void lose(enum epoll_loss cause)
{
	add(&losses[cause], 1);
}

static __always_inline struct row *row_at(__u32 slot)
{
	return bpf_map_lookup_elem(&rows, &slot);
}

static __always_inline struct thread *thread_at(__u32 slot)
{
	return bpf_map_lookup_elem(&threads, &slot);
}

/* Tries `slot`, and then others at random. Returns 0 if it finds none. */
__noinline __u32 claim_slot(__u32 slot, __u32 base, __u32 count)
{
	const __u8 nothing = 0;

	for (int i = 0; i < CLAIM_TRIES; i++) {
		__u32 key = base + slot;

		if (slot && !bpf_map_update_elem(&claims, &key, &nothing, BPF_NOEXIST))
			return slot;
		slot = bpf_get_prandom_u32() & (count - 1);
	}
	return 0;
}

static __always_inline __u64 id_detail(__u32 id, __u32 global_id)
{
	return id ? id : 1ULL << 32 | global_id;
}

static __always_inline void describe_row(struct row *row, const struct row_key *key,
					 struct task_struct *task)
{

	row->key = *key;
	row->global_pid = (__u32)BPF_CORE_READ(task, tgid);
	row->global_parent = (__u32)BPF_CORE_READ(task, real_parent, tgid);
	if (key->kind != ROW_THREAD)
		task = BPF_CORE_READ(task, group_leader);
	BPF_CORE_READ_STR_INTO(&row->comm, task, comm);
}

/* The slot of the row with this key, or 0. A new row describes `task`; 0 is the current one. */
__noinline __u32 find_or_add_row(__u64 detail, __u32 kind, __u32 process, __u64 task)
{
	struct row_key key = { detail, kind, process };
	__u32 *known = bpf_map_lookup_elem(&row_slots, &key), slot;
	struct row *row;

	if (known)
		return *known;
	if (kind != ROW_PROCESS && detail_rows >= EPOLL_MAX_DETAIL_ROWS)
		return 0;
	slot = claim_slot(0, 0, EPOLL_ROWS);
	row = row_at(slot);
	if (!slot || !row)
		return 0;
	describe_row(row, &key, task ? (struct task_struct *)task : current_task());
	if (bpf_map_update_elem(&row_slots, &key, &slot, BPF_NOEXIST)) {
		/* Another thread of the process was faster. */
		bpf_map_delete_elem(&claims, &slot);
		known = bpf_map_lookup_elem(&row_slots, &key);
		return known ? *known : 0;
	}
	row->state = ROW_IS_LIVE;
	add(&detail_rows, kind != ROW_PROCESS);
	add(&rows_made, 1);
	return slot;
}

static __always_inline struct row *find_row(__u64 detail, enum row_kind kind, __u32 process)
{
	const __u32 *slot =
		bpf_map_lookup_elem(&row_slots, &(struct row_key){ detail, kind, process });

	return slot ? row_at(*slot) : NULL;
}

static __always_inline void end_row(struct row *row)
{
	if (row && !bpf_map_delete_elem(&row_slots, &row->key))
		row->state = ROW_HAS_ENDED;
}

static __always_inline __u32 home_slot_of(__u64 task)
{
	return (__u32)(task * 0x9e3779b97f4a7c15ULL >> 40) & (EPOLL_THREADS - 1);
}

static __always_inline struct thread *find_thread(__u64 task)
{
	struct thread *home = thread_at(home_slot_of(task));
	const __u32 *slot;

	if (!home || home->task == task)
		return home;
	if (!home->displaced)
		return NULL;
	slot = bpf_map_lookup_elem(&thread_slots, &(__u64){ task });
	return slot ? thread_at(*slot) : NULL;
}

/* Returns the slot, or 0. */
static __always_inline __u32 add_thread(__u32 process)
{
	__u64 task = bpf_get_current_task();
	__u32 slot = claim_slot(home_slot_of(task), EPOLL_ROWS, EPOLL_THREADS),
	      claim = EPOLL_ROWS + slot;
	struct thread *thread = thread_at(slot), *home = thread_at(home_slot_of(task));

	if (!slot || !thread || !home)
		return 0;
	if (bpf_map_update_elem(&thread_slots, &task, &slot, BPF_ANY)) {
		bpf_map_delete_elem(&claims, &claim);
		return 0;
	}
	if (thread != home)
		__sync_fetch_and_add(&home->displaced, 1);
	thread->first_seen_ns = bpf_ktime_get_ns();
	thread->since_ns = thread->group_detail = thread->switches_on_return = 0;
	thread->state = THREAD_IS_IDLE;
	thread->process = thread->loop = process;
	thread->group = 0;
	thread->epfd = -1;
	thread->tid = current_tid();
	thread->task = task;
	return slot;
}

static __always_inline void remove_thread(struct thread *thread)
{
	__u64 task = thread->task;
	const __u32 *slot = bpf_map_lookup_elem(&thread_slots, &task);
	struct thread *home = thread_at(home_slot_of(task));
	__u32 claim;

	if (!slot || !home)
		return;
	claim = EPOLL_ROWS + *slot;
	thread->task = 0;
	if (thread != home)
		__sync_fetch_and_add(&home->displaced, -1);
	bpf_map_delete_elem(&thread_slots, &task);
	bpf_map_delete_elem(&claims, &claim);
}
