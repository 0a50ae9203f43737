/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The row table: where calls are counted, and the protocol by which user space shares it.
 *
 * Layout. A row holds the counts of one process, loop, thread or cgroup. Its slot is its index in
 * both `rows` and `measures`. `threads` holds each watched thread's current state. All three are
 * arrays, whose lookups the kernel inlines. Hash maps only allocate and find slots: an insert into
 * `claims` with BPF_NOEXIST is the allocation, since BPF has no compare-and-swap before Linux 5.12.
 *
 * Writers. Only BPF programs write the arrays. User space maps them read-only and never resets a
 * counter: it subtracts its previous reading. To change a row, it fills in `row_request` and runs
 * change_row() through BPF_PROG_TEST_RUN, one request at a time. There are no locks. Counters are
 * added atomically; other fields are plain stores, which can race with the hooks on other CPUs.
 *
 * Creation. A hook or ROW_ADD calls find_or_add_row(), which claims a slot, fills in the row,
 * publishes its key in `row_slots`, marks it ROW_IS_LIVE and raises `rows_made`, in that order. Of
 * two racing creators, the loser releases its slot and uses the winner's. User space scans for new
 * rows whenever `rows_made` has changed.
 *
 * End. When a process or thread exits, end_row() removes the key, so that the next task with that
 * id gets a new row, and marks the row ROW_HAS_ENDED. If that hook was skipped, ROW_END does it, or
 * else clear_reused_task() when the pid is reused. Loop and cgroup rows stay live until they are
 * freed with their process.
 *
 * Release. After the update that finds a row ended, user space reads it at one more, because other
 * threads of the process may still have been in a hook. It then deletes the row's entries in
 * `errors` and requests ROW_FREE, for a process together with all of its other rows. That zeroes
 * the row and its measures, and releases the claim last.
 *
 * Maxima. A row's longest busy stretch is tagged with `epoch`, which user space raises before each
 * update. BPF overwrites a value of another epoch, so none has to be reset.
 *
 * Threads. BPF takes a thread's slot at its first wait, or on request for a thread that was waiting
 * or stuck before the run. It releases the slot at the thread's exit, or when a new task reuses its
 * address. The slot is a hash of the task's address if that one is free; otherwise `thread_slots`
 * finds it. A hook zeroes `since_ns` while it changes `state`, so a reader trusts the state only if
 * `since_ns` is nonzero and the same before and after.
 */
#pragma once

#include "epollcount.h"
#include "map_access.bpf.h"
#include "sched_clock.bpf.h"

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
/* The number of loop, thread and cgroup rows in use, and the number of rows ever created. */
__u64 detail_rows, rows_made;
__u16 epoch;
/* How many threads hash to each slot. Far denser than `threads`, for tasks that are not watched. */
__u32 threads_by_hash[EPOLL_THREADS];

ARRAY_MAP(rows, struct row, EPOLL_ROWS);
ARRAY_MAP(measures, struct measures, EPOLL_ROWS);
ARRAY_MAP(threads, struct thread, EPOLL_THREADS);
HASH_MAP(row_slots, struct row_key, __u32, EPOLL_ROWS);
HASH_MAP(thread_slots, __u64, __u32, EPOLL_THREADS);
/* The slots in use. A row's key is its slot; a thread's is EPOLL_ROWS plus its slot. */
HASH_MAP(claims, __u32, __u8, EPOLL_ROWS + EPOLL_THREADS);

static __always_inline void add(__u64 *counter, __u64 amount)
{
	__sync_fetch_and_add(counter, amount);
}

static __always_inline void count_loss(enum epoll_loss cause)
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

/* Returns `slot`, or 0 if it is taken. */
static __always_inline __u32 try_slot(__u32 slot, __u32 base)
{
	const __u8 nothing = 0;
	__u32 key = base + slot;

	return slot && !bpf_map_update_elem(&claims, &key, &nothing, BPF_NOEXIST) ? slot : 0;
}

/* A global function, so that it is verified once and not for each try. */
__noinline __u64 try_random_slot(__u32 base, __u32 count)
{
	return try_slot(bpf_get_prandom_u32() & (count - 1), base);
}

/* Claims `slot`, or else a random one below `count`. Returns 0 if every try finds one taken. */
__noinline __u32 claim_slot(__u32 slot, __u32 base, __u32 count)
{
	__u64 claimed = try_slot(slot, base);

	for (__u64 i = 1; !claimed && i < CLAIM_TRIES; i++)
		claimed = try_random_slot(base, count);
	return (__u32)claimed;
}

static __always_inline __u64 id_detail(__u32 id, __u32 global_id)
{
	return id ? id : 1ULL << 32 | global_id;
}

static __always_inline void init_row(struct row *row, const struct row_key *key,
				     struct task_struct *task)
{
	row->key = *key;
	row->global_pid = (__u32)BPF_CORE_READ(task, tgid);
	row->global_parent = (__u32)BPF_CORE_READ(task, real_parent, tgid);
	if (key->kind != ROW_THREAD)
		task = BPF_CORE_READ(task, group_leader);
	BPF_CORE_READ_STR_INTO(&row->comm, task, comm);
}

/*
 * Returns the slot of the row with this key, or 0 if there is no room for it. A new row takes its
 * name and pids from `task`, or from the current task if `task` is 0.
 */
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
	init_row(row, &key, task ? (struct task_struct *)task : current_task());
	if (bpf_map_update_elem(&row_slots, &key, &slot, BPF_NOEXIST)) {
		/* Another CPU has published the same key first. */
		bpf_map_delete_elem(&claims, &slot);
		known = bpf_map_lookup_elem(&row_slots, &key);
		return known ? *known : 0;
	}
	/* Under ROW_ADD, the task may have exited on another CPU since the key was published. */
	if (*(volatile __typeof__(row->state) *)&row->state == ROW_IS_FREE)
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
	return (__u32)(task * 0x9e3779b97f4a7c15ULL >> (64 - __builtin_ctz(EPOLL_THREADS)));
}

static __always_inline bool may_have_thread(__u64 task)
{
	return threads_by_hash[home_slot_of(task)] != 0;
}

static __always_inline struct thread *find_thread(__u64 task)
{
	struct thread *home;
	const __u32 *slot;

	if (!may_have_thread(task))
		return NULL;
	home = thread_at(home_slot_of(task));
	if (!home || home->task == task)
		return home;
	slot = bpf_map_lookup_elem(&thread_slots, &(__u64){ task });
	return slot ? thread_at(*slot) : NULL;
}

/* Gives a thread a slot. Returns the slot, or 0 if there is no room or the thread has one. */
__noinline __u32 add_thread(__u64 address, __u32 process)
{
	__u64 task = address, now = bpf_ktime_get_ns();
	__u32 slot = claim_slot(home_slot_of(task), EPOLL_ROWS, EPOLL_THREADS),
	      claim = EPOLL_ROWS + slot;
	struct thread *thread = thread_at(slot);
	struct thread_clock *clock = settings.diagnoses ? clock_at(slot) : NULL;

	if (!slot || !thread)
		return 0;
	if (bpf_map_update_elem(&thread_slots, &task, &slot, BPF_NOEXIST)) {
		bpf_map_delete_elem(&claims, &claim);
		return 0;
	}
	thread->first_seen_ns = task == bpf_get_current_task() ? now : 0;
	thread->since_ns = thread->group_detail = thread->switches_on_return = 0;
	thread->state = THREAD_IS_IDLE;
	thread->process = thread->loop = process;
	thread->group = thread->outer = thread->snapshot = 0;
	thread->is_preexisting = false;
	thread->span_kind = SPAN_IN_HANDLER;
	thread->epfd = -1;
	thread->returned = UNKNOWN_RESULT;
	thread->max_events = 0;
	thread->slot = slot;
	thread->tid = task_tid((struct task_struct *)task);
	if (clock)
		clock_start(clock, (struct task_struct *)task, now);
	thread->task = task;
	__sync_fetch_and_add(&threads_by_hash[home_slot_of(task)], 1);
	return slot;
}

static __always_inline void remove_thread(struct thread *thread)
{
	__u64 task = thread->task;
	const __u32 *slot = bpf_map_lookup_elem(&thread_slots, &task);
	__u32 claim;

	if (!slot)
		return;
	claim = EPOLL_ROWS + *slot;
	thread->task = 0;
	__sync_fetch_and_add(&threads_by_hash[home_slot_of(task)], -1);
	bpf_map_delete_elem(&thread_slots, &task);
	bpf_map_delete_elem(&claims, &claim);
}
