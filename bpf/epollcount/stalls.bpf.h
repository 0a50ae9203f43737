/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Sends each stall and each delay to user space, with where its thread's time went.
 *
 * A wait's hooks only stamp the loop's row. The rest of what is known of a busy stretch is in
 * `stretches`, which scheduler.bpf.h starts to fill at the thread's first switch or timer interrupt
 * in it. An entry of another stretch therefore means that the thread was on its CPU throughout.
 *
 * A thread that goes from its loop to wait in another ends the first one's busy stretch, and opens
 * a "nested" stretch there, which lasts until the loop's next wait. User space decides whether that
 * was a stall.
 */
#pragma once

#include "epollcount/files.bpf.h"
#include "epollcount/rows.bpf.h"

#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40

#define SEND_ONGOING 1
#define SEND_NESTED 2

struct stretch {
	__u64 start_ns;
	/* Its first part, in which the thread was delayed on its way out of the wait. */
	__u64 delayed_ns;
	/* When its thread was first seen to be exiting, or 0. */
	__u64 exit_ns;
	/* The spans that have ended. */
	struct time_split time;
	/* How much of each part has had a snapshot sent for it. */
	__u64 sampled[TIME_PARTS];
	__u32 sleeps, snapshots;
	/* An enum pending_work. */
	__u32 work;
	__u32 follows_poll;
};

/* By the loop's slot. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, EPOLL_ROWS);
	__type(key, __u32);
	__type(value, struct stretch);
} stretches SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, STALL_RING_SIZE);
} stall_records SEC(".maps");

static __always_inline struct stretch *stretch_at(__u32 slot)
{
	return bpf_map_lookup_elem(&stretches, &slot);
}

/* Whether less than that many eighths of the ring are in use. What matters more may fill more. */
static __always_inline bool ring_is_below(__u64 eighths)
{
	return bpf_ringbuf_query(&stall_records, BPF_RB_AVAIL_DATA) < STALL_RING_SIZE / 8 * eighths;
}

/* User space polls anyway, and waking it could take the CPU from the stalled thread. */
static __always_inline __u64 wakeup_flag(void)
{
	return ring_is_below(1) ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP;
}

static __always_inline struct stall_record *begin_record(enum stall_record_type type, __u32 loop,
							 __u64 start, __u64 now)
{
	struct stall_record *record = NULL;

	if (now - start > settings.stall_ns || ring_is_below(7))
		record = bpf_ringbuf_reserve(&stall_records, sizeof(*record), 0);
	if (!record) {
		count_loss(LOSS_NO_ROOM_FOR_STALL);
		return NULL;
	}
	/* A helper that fails zeroes its destination, in far fewer instructions to verify. */
	bpf_probe_read_kernel(record, sizeof(*record), NULL);
	record->key = (struct stall_key){ type, loop, start };
	record->start_ns = start;
	record->end_ns = now;
	return record;
}

static __always_inline void describe_thread(struct stall_record *record,
					    const struct thread *thread)
{
	struct task_struct *task = (struct task_struct *)thread->task;

	record->thread.tid = thread->tid;
	BPF_CORE_READ_INTO(&record->thread.comm, task, comm);
}

static __always_inline void add_stretch(struct stall_record *record, const struct stretch *stretch)
{
	if (!stretch || stretch->start_ns != record->key.stretch_ns)
		return;
	record->start_ns += stretch->delayed_ns;
	copy_split(&record->time, &stretch->time);
	record->sleeps = stretch->sleeps;
	record->work = (__u8)stretch->work;
	record->follows_poll = (__u8)stretch->follows_poll;
	record->ends_in_exit = stretch->exit_ns != 0;
	record->end_ns = stretch->exit_ns ?: record->end_ns;
}

/* What a registration adds to the sum in serves_one_client(). */
#define ROLE_CONTROL 1
#define ROLE_CLIENT 4
#define ROLE_OTHER 16

/* A node that is not the root counts as ROLE_OTHER if it has children: the loop has many fds. */
__noinline __u32 role_of_node(__u64 address, __u32 is_root)
{
	const struct epitem *item =
		(const void *)address - bpf_core_field_offset(struct epitem, rbn);
	const struct sock_common *sock;
	const struct socket *socket;
	struct file *file;
	__u32 type;

	if (!address)
		return 0;
	if (!is_root && (BPF_CORE_READ(item, rbn.rb_left) || BPF_CORE_READ(item, rbn.rb_right)))
		return ROLE_OTHER;
	file = BPF_CORE_READ(item, ffd.file);
	type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
	if (type != S_IFSOCK)
		return type == S_IFIFO || name_of(file) == SIGNALFD_NAME ? ROLE_CONTROL
									 : ROLE_OTHER;
	socket = BPF_CORE_READ(file, private_data);
	sock = (const void *)BPF_CORE_READ(socket, sk);
	return BPF_CORE_READ(sock, skc_state) == TCP_LISTEN ? ROLE_OTHER : ROLE_CLIENT;
}

/*
 * A server with a process for each client or job, such as PostgreSQL, uses epoll to wait for one
 * thing and still hear of signals and of its parent's death. Work between two such waits holds up
 * no other client. That process has forked without exec, has one thread, asks for one event at a
 * time, and has registered two pipes or signalfds and at most one connection.
 */
__noinline int serves_one_client(__u32 thread_slot, __u32 epfd)
{
	const struct thread *thread = thread_at(thread_slot);
	struct task_struct *task = thread ? (struct task_struct *)thread->task : NULL;
	const struct eventpoll *instance;
	const struct rb_node *root;
	__u32 roles;

	if (!thread || thread->max_events > 1 || !(BPF_CORE_READ(task, flags) & PF_FORKNOEXEC) ||
	    BPF_CORE_READ(task, signal, live.counter) > 1 ||
	    BPF_CORE_READ(task, group_leader) != task)
		return false;
	instance = epoll_of(task, epfd);
	root = BPF_CORE_READ(instance, rbr.rb_root.rb_node);
	roles = role_of_node((__u64)root, true) +
		role_of_node((__u64)BPF_CORE_READ(root, rb_left), false) +
		role_of_node((__u64)BPF_CORE_READ(root, rb_right), false);
	return roles == 2 * ROLE_CONTROL || roles == 2 * ROLE_CONTROL + ROLE_CLIENT;
}

/* The thread is off its CPU if the stall goes on, or if another thread has ended it. */
static __always_inline void add_open_span(struct stall_record *record, const struct thread *thread)
{
	const struct thread_clock *clock = clock_at(thread->slot);
	__u64 now = record->end_ns;

	if (!clock || clock->state == PART_ON_CPU || clock->since_ns > now)
		return;
	if (thread->span_kind == SPAN_ON_RETURN) {
		record->start_ns = now;
		return;
	}
	record->open_since_ns = clock->since_ns;
	clock_read_span(&record->open, clock, (struct task_struct *)thread->task, now);
	record->sleeps_in_inner_loop = thread->state == THREAD_IS_WAITING && clock_is_asleep(clock);
}

/* `flags` has SEND_ bits. */
__noinline int send_stall(__u32 slot, __u64 start, __u64 now, __u32 flags)
{
	const struct row *loop = row_at(slot);
	const struct thread *thread = loop ? thread_at(loop->left_thread) : NULL;
	struct stall_record *record = thread ? begin_record(RECORD_STALL, slot, start, now) : NULL;

	if (!record)
		return 0;
	record->is_ongoing = flags & SEND_ONGOING;
	record->is_nested = flags >> 1 & 1;
	record->returned = UNKNOWN_RESULT;
	add_stretch(record, stretch_at(slot));
	if (thread->task && thread->process == loop->key.process) {
		describe_thread(record, thread);
		record->has_time = thread->loop == slot || thread->outer == slot;
		record->serves_one_client =
			serves_one_client(thread->slot, (__u32)loop->key.detail);
		if (thread->loop == slot && !record->is_nested)
			record->returned = thread->returned;
		if (record->has_time && !record->ends_in_exit)
			add_open_span(record, thread);
		if (flags == SEND_NESTED)
			record->inner_loop_is_closed = !find_epoll(thread->task, thread->left_epfd);
	}
	bpf_ringbuf_submit(record, wakeup_flag());
	return 0;
}

/*
 * Sends the thread's wait for a CPU: that of its open span, or else of the one that has just ended.
 */
static __always_inline int send_delay(__u32 thread_slot, __u64 now, bool is_ongoing)
{
	const struct thread_clock *clock = clock_at(thread_slot);
	const struct thread *thread = thread_at(thread_slot);
	struct stall_record *record;

	if (!clock || !thread)
		return 0;
	record = begin_record(RECORD_DELAY, thread->loop, 0, now);
	if (!record)
		return 0;
	if (is_ongoing)
		clock_read_span(&record->time, clock, (struct task_struct *)thread->task, now);
	else
		copy_split(&record->time, &clock->span);
	record->time.ns[PART_SLEEPING] = record->time.ns[PART_STOPPED] = 0;
	record->start_ns = now - record->time.ns[PART_RUN_QUEUE] - record->time.ns[PART_THROTTLED];
	record->is_ongoing = is_ongoing;
	record->has_time = true;
	describe_thread(record, thread);
	bpf_ringbuf_submit(record, wakeup_flag());
	return 0;
}

__noinline int send_ended_delay(__u32 thread_slot, __u64 now)
{
	return send_delay(thread_slot, now, false);
}

__noinline int end_nested_stretch(__u32 slot, __u64 now)
{
	struct row *loop = row_at(slot);
	struct thread *thread = loop ? thread_at(loop->left_thread) : NULL;
	__u64 start = loop ? loop->nested_ns : 0;

	if (!thread || !start)
		return 0;
	loop->nested_ns = 0;
	if (now > start + settings.stall_ns)
		send_stall(slot, start, now, SEND_NESTED);
	if (thread->outer == slot)
		thread->outer = 0;
	return 0;
}

static __always_inline void forget_outer_loop(struct thread *thread)
{
	struct row *outer = thread->outer ? row_at(thread->outer) : NULL;

	if (outer && outer->left_thread == thread->slot)
		outer->nested_ns = 0;
	thread->outer = 0;
}
