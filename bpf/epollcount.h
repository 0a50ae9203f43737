/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The types and constants that epollcount's BPF programs share with user space.
 *
 * A "wait" is one call of epoll_wait(), epoll_pwait() or epoll_pwait2(). A "loop" is one epoll fd
 * of one process. A "busy stretch" is the time between two waits, and a "stall" is a busy stretch
 * longer than --blocked. An "event capture" records, for a short time, a loop's events and what its
 * process does with their fds. epollcount/rows.bpf.h explains rows and slots.
 */
#pragma once

#include "histogram.h"
#include "map_access.h"
#include "target.h"

/* Slots in the `rows` and `threads` arrays. Both must be powers of two. Slot 0 means none. */
#define EPOLL_ROWS 8192
#define EPOLL_THREADS 16384
/* The limit on loop, thread and cgroup rows, which leaves the other slots for processes. */
#define EPOLL_MAX_DETAIL_ROWS 4096
#define EPOLL_MAX_ERROR_COUNTERS 16384
#define EPOLL_MAX_CAPTURED 4096
#define EPOLL_USE_MARKS 131072

/* Consecutive empty polls beyond this many count as COUNTER_REPEATED_EMPTY_POLLS. */
#define EMPTY_POLLS_IN_HEALTHY_RUN 8
/*
 * A busy stretch that ends in the thread's exit is probably an orderly shutdown. It is a stall only
 * if it lasts this many times --blocked.
 */
#define STALLS_PER_SHUTDOWN 10

enum epoll_call {
	CALL_EPOLL_WAIT,
	CALL_EPOLL_PWAIT,
	CALL_EPOLL_PWAIT2,
	CALL_KINDS,
};

enum epoll_counter {
	COUNTER_EVENTS,
	COUNTER_READY,
	COUNTER_FULL_BATCHES,
	COUNTER_TIMEOUTS,
	/*
	 * BPF raises only one of these two, to save an atomic add. User space adds the repeated
	 * polls to COUNTER_EMPTY_POLLS.
	 */
	COUNTER_EMPTY_POLLS,
	COUNTER_REPEATED_EMPTY_POLLS,
	COUNTER_FAILED,
	COUNTER_INTERRUPTED,
	/* Calls with a zero timeout that returned events. */
	COUNTER_READY_POLLS,
	/* Calls with an infinite timeout. */
	COUNTER_UNLIMITED,
	/* The sum of the timeouts that ran out. */
	COUNTER_EXPIRED_NS,
	/* During an event capture: calls that returned events, and wake-ups inside waits. */
	COUNTER_CAPTURED_RETURNS,
	COUNTER_CAPTURED_WAKEUPS,
	/* The first of TIMES counters: the total nanoseconds of each enum epoll_time. */
	COUNTER_FIRST_TIME,
};

enum epoll_time {
	TIME_WAITING,
	TIME_BUSY,
	TIME_ASKED,
	TIME_OVERSHOOT,
	TIMES,
};

#define COUNTERS (COUNTER_FIRST_TIME + TIMES)

enum epoll_loss {
	LOSS_NO_ROOM_FOR_CALL,
	LOSS_NO_ROOM_FOR_DETAIL,
	LOSS_NO_ROOM_FOR_RESULT,
	LOSS_MISSED_EXIT,
	LOSS_UNREADABLE_TIMEOUT,
	LOSSES,
};

/*
 * A call is counted in its loop's row or, if there is none, in its process's row. With --by thread
 * or --by cgroup it is also counted in a row of that kind, its "group" row.
 */
enum row_kind {
	ROW_PROCESS,
	ROW_LOOP,
	ROW_THREAD,
	ROW_CGROUP,
};

struct row_key {
	/*
	 * The pid, epoll fd, tid or cgroup id. A task outside our PID namespace has its global id
	 * here, with bit 32 set.
	 */
	__u64 detail;
	__u32 kind;
	/* The slot of the owning process's row; 0 in a process row. */
	__u32 process;
};

enum row_state {
	ROW_IS_FREE,
	ROW_IS_LIVE,
	/* The task has exited. The key is out of `row_slots`, but the counts are still readable. */
	ROW_HAS_ENDED,
};

struct row {
	struct row_key key;
	__u64 calls[CALL_KINDS];
	/*
	 * Loop rows: when the last wait returned (0 if no busy stretch is open), in which thread,
	 * and how many threads are waiting.
	 */
	__u64 left_ns;
	__u32 left_tid, waiters;
	/* The longest stall since the last ROW_ACK_STALLS, and the total number of stalls. */
	__u64 stall_start_ns, stall_ns;
	__u32 stall_tid, stalls;
	/* The pids of the process and its parent, in the initial PID namespace. */
	__u32 global_pid, global_parent;
	char comm[COMM_SIZE];
	__u8 state, is_captured;
	__u16 padding;
	/* Consecutive waits with a zero timeout that returned nothing. */
	__u32 empty_run;
	/* `stalls`, as of user space's last ROW_ACK_STALLS. */
	__u32 stalls_read;
	/* Pads the row to whole cache lines. */
	__u32 unused[3];
};
ASSERT_SIZE(struct row, 128);

/* The changes that user space can request, as it never writes a row: see rows.bpf.h. */
enum row_operation {
	/* Finds or creates the row with `key`, for `task`. Returns its slot, or 0. */
	ROW_ADD,
	/* Marks the row ended, for a task whose exit no hook saw. */
	ROW_END,
	/* Clears the row and its measures, and releases the slot. */
	ROW_FREE,
	ROW_RENAME,
	/* Adds a waiter to a loop, for a preexisting wait, whose entry no hook saw. */
	ROW_ADD_WAITER,
	/*
	 * Removes such a waiter: thread `tid` had left its wait by `time_ns`. A nonzero `number`
	 * means that the thread has not waited since, so a busy stretch begins.
	 */
	ROW_REMOVE_WAITER,
	/* Opens a busy stretch of thread `tid` at `time_ns`. */
	ROW_BEGIN_STRETCH,
	/* Discards the busy stretch that began at `time_ns`. Returns whether it was still open. */
	ROW_DROP_STRETCH,
	/* Acknowledges the first `number` stalls, so that the next one overwrites `stall_ns`. */
	ROW_ACK_STALLS,
	/* Turns the loop's event capture on if `number` is nonzero, and otherwise off. */
	ROW_SET_CAPTURED,
};

struct row_request {
	__u32 operation, slot;
	struct row_key key;
	__u64 task, time_ns;
	__u32 tid, number;
	char comm[COMM_SIZE];
};

/* A row's results and times. The 32-bit buckets can wrap; user space only takes their deltas. */
struct measures {
	__u64 counters[COUNTERS];
	__u32 buckets[TIMES][HISTOGRAM_OCTAVES];
};
ASSERT_SIZE(struct measures, 680);

struct error_key {
	__u32 row, errnum;
};

enum thread_state {
	THREAD_IS_IDLE,
	THREAD_IS_WAITING,
	THREAD_IS_BUSY,
};

struct thread {
	/* The task_struct's address, which unlike the tid survives an exec. 0 in a free slot. */
	__u64 task;
	/* When the thread entered `state`; 0 while a hook is changing the state. */
	__u64 since_ns;
	__u64 first_seen_ns, group_detail;
	/* The arguments of the current wait. */
	__u64 events, timeout;
	__s32 epfd, max_events;
	/* The task's nvcsw plus 1 on entry to the wait, during an event capture; otherwise 0. */
	__u64 switches;
	/*
	 * The slots of the thread's rows. `loop` equals `process` if there is no loop row, and
	 * `group` is 0 if there is no thread or cgroup row.
	 */
	__u32 process, loop, group;
	__u32 tid;
	/* How many threads hash to this slot but are stored in another. Outlives the occupant. */
	__u32 displaced;
	__u8 state, call;
	__u16 padding;
	/* The task's nvcsw when a wait that predated an event capture last returned during it. */
	__u64 switches_on_return;
	__u64 unused[4];
};
ASSERT_SIZE(struct thread, 128);

struct epoll_settings {
	__u64 stall_ns;
	/* ROW_THREAD, ROW_CGROUP, or ROW_PROCESS for neither. */
	__u32 grouping;
	/* Whether results and times are recorded, and whether loops get rows of their own. */
	__u8 measures, has_loops;
	__u8 padding[2];
};
ASSERT_SIZE(struct epoll_settings, 16);

/* An event capture counts events by their epoll_data and the slot of their loop's row. */
struct event_key {
	__u64 data, loop;
};

struct event_count {
	__u64 count, mask;
};

struct fd_use_key {
	__u32 global_pid, fd;
};

struct fd_use {
	/* Calls on the fd that returned more than 0, and successful epoll_ctl() calls for it. */
	__u64 successes, rearms;
	/* 0 or a negative errno, from the latest call on the fd that made no progress. */
	__s64 last_result;
};

/*
 * An index into `use_marks`. When the `fd_uses` map is full, a successful call on an fd sets this
 * mark instead. Different fds can collide on one mark.
 */
SHARED_INLINE __u32 fd_use_mark(struct fd_use_key key)
{
	return (key.global_pid * 40503 + key.fd) % EPOLL_USE_MARKS;
}

/* One fd that is registered in an epoll instance: a copy from the kernel's struct epitem. */
struct registration {
	__s32 fd;
	__u32 mask;
	__u64 data, inode;
	/* The address of its struct file. */
	__u64 file;
	__u32 device;
	__u16 mode;
	/* The fd has been closed, or refers to another file. */
	__u8 is_stale;
	/* The epitem is on the instance's ready list. */
	__u8 is_ready;
};

#define REGISTRATIONS_PER_BATCH 128

/* A batch of an instance's registrations, in ep_cmp_ffd() order: by file address, then by fd. */
struct registration_batch {
	/* In: our fd for the directory /proc/PID, and that process's epoll fd. */
	__s32 proc_dir, epfd;
	/* In and out: the cursor, which is the last registration listed. Zeroes to start. */
	__u64 last_file;
	__s32 last_fd;
	__u32 count, is_last;
	struct registration items[REGISTRATIONS_PER_BATCH];
};

/* Identifies one thread. The start time tells it from a later task at the same address. */
struct thread_identity {
	/* The task_struct's address, and its start_time, or 0 to match any. */
	__u64 task, start_time;
};

#define TASK_REGISTER_WORDS 36

/* The request and result of read_task_state(): a snapshot of a thread and of one of its fds. */
struct task_state {
	/* In: our fd for the directory /proc/TID, or -1; and the thread's fd to read, or -1. */
	__s32 proc_dir, fd;
	/* Out. Also selects the thread if `proc_dir` is -1. */
	struct thread_identity identity;
	/* The address of the struct file behind `fd`. */
	__u64 file;
	/* The struct pt_regs that was saved when the thread last entered the kernel. */
	__u64 registers[TASK_REGISTER_WORDS];
	__u64 runtime_ns, sleeps, preemptions;
	__u32 global_pid, global_parent;
	__u8 is_found, is_runnable, is_on_cpu, is_32bit;
	/*
	 * If `fd` is an IPv4 or IPv6 socket; otherwise `address_family` is 0. The ports are in
	 * network byte order.
	 */
	__u16 address_family, state, local_port, peer_port;
	__u8 local[16], peer[16];
};

/* Maps a native or 32-bit system call number to its epoll call, or to CALL_KINDS if it is none. */
SHARED_INLINE enum epoll_call epoll_call_of(__u32 number, bool is_32bit)
{
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
	const __u32 x32_bit = 0x40000000;

	if (is_32bit ? number == 256 : (number & ~x32_bit) == 232)
		return CALL_EPOLL_WAIT;
	if (is_32bit ? number == 319 : (number & ~x32_bit) == 281)
		return CALL_EPOLL_PWAIT;
	if (!is_32bit)
		number &= ~x32_bit;
#else
	if (is_32bit && number == 252)
		return CALL_EPOLL_WAIT;
	if (number == (is_32bit ? 346 : 22))
		return CALL_EPOLL_PWAIT;
#endif
	return number == 441 ? CALL_EPOLL_PWAIT2 : CALL_KINDS;
}

/* The fprobe backend's attach cookies: these two, and entry_cookie() for each system call. */
#define COOKIE_TASK_EXIT 100
#define COOKIE_RENAME 101

SHARED_INLINE __u64 entry_cookie(enum epoll_call call, bool is_32bit)
{
	return (__u64)call << 1 | is_32bit;
}

SHARED_INLINE bool epoll_call_in_any_abi(__u32 number)
{
	return epoll_call_of(number, false) != CALL_KINDS ||
	       epoll_call_of(number, true) != CALL_KINDS;
}
