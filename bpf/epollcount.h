/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#pragma once

#include "histogram.h"
#include "map_access.h"
#include "target.h"

/* Both are powers of two. Slot 0 stands for none. */
#define EPOLL_ROWS 8192
#define EPOLL_THREADS 16384
/* The rest of the rows are kept for processes. */
#define EPOLL_MAX_DETAIL_ROWS 4096
#define EPOLL_MAX_ERROR_COUNTERS 16384
#define EPOLL_MAX_CAPTURED 4096
#define EPOLL_USE_MARKS 131072

/* Empty polls past this many in a row are repeated ones. */
#define EMPTY_POLLS_IN_HEALTHY_RUN 8
/* A thread that leaves its loop for good is shutting down, unless that takes this many stalls. */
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
	/* To spare an atomic add, user space adds the repeated ones to the first. */
	COUNTER_EMPTY_POLLS,
	COUNTER_REPEATED_EMPTY_POLLS,
	COUNTER_FAILED,
	COUNTER_INTERRUPTED,
	/* Calls that returned events, with a timeout of zero. Calls with no timeout. */
	COUNTER_READY_POLLS,
	COUNTER_UNLIMITED,
	/* The sum of the timeouts that ran out. */
	COUNTER_EXPIRED_NS,
	/* While the loop is looked at: returns with events, and sleeps within waits. */
	COUNTER_CAPTURED_RETURNS,
	COUNTER_CAPTURED_WAKEUPS,
	/* The sum of each enum epoll_time. */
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
 * A call counts in its loop's row, or else in its process's. With --by thread or cgroup, it
 * counts in such a row too.
 */
enum row_kind {
	ROW_PROCESS,
	ROW_LOOP,
	ROW_THREAD,
	ROW_CGROUP,
};

struct row_key {
	/* The pid, epoll descriptor, tid or cgroup id. An id outside our namespace has bit 32 set.
	 */
	__u64 detail;
	__u32 kind;
	/* The slot of its process's row; 0 for that row itself. */
	__u32 process;
};

enum row_state {
	ROW_IS_FREE,
	ROW_IS_LIVE,
	/* Its task has exited, and its key is free for the next with that id. */
	ROW_HAS_ENDED,
};

struct row {
	struct row_key key;
	__u64 calls[CALL_KINDS];
	/* For a loop: when it was last left and by whom, or 0; and how many threads wait in it. */
	__u64 left_ns;
	__u32 left_tid, waiters;
	/* The longest stall that user space has not read, and how many there have been in all. */
	__u64 stall_start_ns, stall_ns;
	__u32 stall_tid, stalls;
	/* For a process: its id and its parent's in the initial namespace. */
	__u32 global_pid, global_parent;
	char comm[COMM_SIZE];
	__u8 state, is_captured;
	__u16 padding;
	__u32 empty_run;
	/* `stalls`, as of user space's last ROW_ACK_STALLS. */
	__u32 stalls_read;
	/* Pads the row to whole cache lines. */
	__u32 unused[3];
};
ASSERT_SIZE(struct row, 128);

/* What user space can ask of a row, which it never writes: see epollcount/rows.bpf.h. */
enum row_operation {
	/* Finds or makes the row with `key`, for `task`. The result is its slot, or 0. */
	ROW_ADD,
	/* Its task has exited, and no hook saw that. */
	ROW_END,
	/* Clears it, and gives its slot back. */
	ROW_FREE,
	ROW_RENAME,
	/* For a loop: a thread is in a wait whose entry no hook saw. */
	ROW_ADD_WAITER,
	/* That wait of `tid` was over at `time_ns`. `number`: the thread is still away from it. */
	ROW_REMOVE_WAITER,
	/* A busy stretch of `tid` begins at `time_ns`. */
	ROW_BEGIN_STRETCH,
	/* The one that began at `time_ns` is dropped. The result says whether it was still open. */
	ROW_DROP_STRETCH,
	/* User space has read the longest of the first `number` stalls. */
	ROW_ACK_STALLS,
	/* `number` says whether its events are to be captured. */
	ROW_SET_CAPTURED,
};

struct row_request {
	__u32 operation, slot;
	struct row_key key;
	__u64 task, time_ns;
	__u32 tid, number;
	char comm[COMM_SIZE];
};

/* The buckets wrap, and are read often enough for that. */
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
	/* The task's address, which unlike its id stays the same through an exec. 0 if free. */
	__u64 task;
	/* When it came into its state; 0 while that is changing. */
	__u64 since_ns;
	__u64 first_seen_ns, group_detail;
	/* Its current call's arguments. */
	__u64 events, timeout;
	__s32 epfd, max_events;
	/* One more than its voluntary switches on entry, if its loop was being looked at; or 0. */
	__u64 switches;
	/* The slots of its rows. `group` may be 0. */
	__u32 process, loop, group;
	__u32 tid;
	/* Of the slot: how many threads belong here, and had to take another. */
	__u32 displaced;
	__u8 state, call;
	__u16 padding;
	/* Its voluntary switches when a wait from before a look last returned during one. */
	__u64 switches_on_return;
	__u64 unused[4];
};
ASSERT_SIZE(struct thread, 128);

struct epoll_settings {
	__u64 stall_ns;
	/* ROW_THREAD, ROW_CGROUP, or ROW_PROCESS for neither. */
	__u32 grouping;
	__u8 measures, has_loops;
	__u8 padding[2];
};
ASSERT_SIZE(struct epoll_settings, 16);

/* What a deep look collects: an event that a loop got, and what its process did with an fd. */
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
	__u64 successes, rearms;
	/* Of the latest other call on it: 0 or a negative errno. */
	__s64 last_result;
};

/* Once the map of uses is full, an fd that is served sets this mark, which others may share. */
SHARED_INLINE __u32 fd_use_mark(struct fd_use_key key)
{
	return (key.global_pid * 40503 + key.fd) % EPOLL_USE_MARKS;
}

/* One descriptor in an epoll instance. */
struct registration {
	__s32 fd;
	__u32 mask;
	__u64 data, inode;
	/* The address of its struct file. */
	__u64 file;
	__u32 device;
	__u16 mode;
	/* Its descriptor has been closed, or is now another file's. */
	__u8 is_stale;
	/* It is on the instance's list of ready ones. */
	__u8 is_ready;
};

#define REGISTRATIONS_PER_BATCH 128

/* A batch of an instance's registrations, in the kernel's order: by file, and then by fd. */
struct registration_batch {
	/* In: our descriptor for the process's folder in /proc, and its own for the instance. */
	__s32 folder, epfd;
	/* In and out: the last registration of the batch before; or zeroes. */
	__u64 last_file;
	__s32 last_fd;
	__u32 count, is_last;
	struct registration items[REGISTRATIONS_PER_BATCH];
};

/* Names one thread for good: a later one at that address has another start time. */
struct thread_identity {
	/* The address of its task, and that one's start time or 0 for any. */
	__u64 task, start_time;
};

#define TASK_REGISTER_WORDS 36

/* A thread, and one of its descriptors, as they are right now. */
struct task_state {
	/* In: our descriptor for its folder in /proc, or -1; and one of its own, or -1. */
	__s32 folder, fd;
	/* In, if there is no folder; and out. */
	struct thread_identity identity;
	/* The address of the descriptor's struct file. */
	__u64 file;
	/* Its struct pt_regs, from when it last entered the kernel. */
	__u64 registers[TASK_REGISTER_WORDS];
	__u64 runtime_ns, sleeps, preemptions;
	__u32 global_pid, global_parent;
	__u8 is_found, is_runnable, is_on_cpu, is_32bit;
	/* For an Internet socket; otherwise `address_family` is 0. The ports are in network order.
	 */
	__u16 address_family, state, local_port, peer_port;
	__u8 local[16], peer[16];
};

/* Which call a system call number is, in the native ABI or the 32-bit one, or CALL_KINDS. */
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

/* The fprobe backend's cookies: these two, and one for each system call. */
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
