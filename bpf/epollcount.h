/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The types and constants that epollcount's BPF programs share with user space.
 *
 * A "wait" is one call of epoll_wait(), epoll_pwait() or epoll_pwait2(). A "loop" is one epoll fd
 * of one process. A "busy stretch" is the time between two waits, and a "stall" is a busy stretch
 * longer than --blocked; a "short stall" is one longer than a tenth of that. A "delay" is time in a
 * wait in which the thread had something to do but no CPU. An "event capture" records, for a short
 * time, a loop's events and what its process does with their fds. epollcount/rows.bpf.h explains
 * rows and slots.
 */
#pragma once

#include "caller_hint.h"
#include "histogram.h"
#include "map_access.h"
#include "sched_clock.h"
#include "user_stack.h"

/* Slots in the `rows` and `threads` arrays. Both must be powers of two. Slot 0 means none. */
#define EPOLL_ROWS 8192
#define EPOLL_THREADS 16384
/* The limit on loop, thread and cgroup rows, which leaves the other slots for processes. */
#define EPOLL_MAX_DETAIL_ROWS 4096
#define EPOLL_MAX_PREEXISTING_WAITS 2048
#define EPOLL_MAX_ERROR_COUNTERS 16384
#define EPOLL_MAX_CAPTURED 4096
#define EPOLL_MAX_UNREAD_SOCKETS 1024
#define EPOLL_USE_MARKS 131072
#define STALL_RING_SIZE (4U << 20)
#define MAX_SNAPSHOTS_PER_CPU 16
/* A short stall is longer than --blocked divided by this. */
#define SHORT_STALLS_PER_STALL 10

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
	TIME_ASKED,
	TIME_OVERSHOOT,
	/* Last, because struct measures counts it in finer buckets than the others. */
	TIME_BUSY,
	TIMES,
};

#define BUSY_STEPS_PER_OCTAVE 4
#define BUSY_STEP_WIDTH (HISTOGRAM_STEPS / BUSY_STEPS_PER_OCTAVE)
#define BUSY_STEPS ((__u64)HISTOGRAM_OCTAVES * BUSY_STEPS_PER_OCTAVE)
/* A longest busy stretch has its nanoseconds in this many low bits, and its `epoch` above them. */
#define LONGEST_BITS 48

#define COUNTERS (COUNTER_FIRST_TIME + TIMES)

enum epoll_loss {
	LOSS_NO_ROOM_FOR_CALL,
	LOSS_NO_ROOM_FOR_DETAIL,
	LOSS_NO_ROOM_FOR_RESULT,
	LOSS_MISSED_EXIT,
	LOSS_UNREADABLE_TIMEOUT,
	LOSS_NO_ROOM_FOR_STALL,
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
	 * Loop rows: when the last wait returned (0 if no busy stretch is open), the slot of the
	 * thread that it returned in (0 if unknown), and how many threads are waiting.
	 */
	__u64 left_ns;
	__u32 left_thread, waiters;
	/* When that thread went on to wait in another loop; 0 if it did not, or is back. */
	__u64 nested_ns;
	/* The pids of the process and its parent, in the initial PID namespace. */
	__u32 global_pid, global_parent;
	char comm[COMM_SIZE];
	__u8 state, is_captured, had_preexisting_wait, padding;
	/* Consecutive waits with a zero timeout that returned nothing. */
	__u32 empty_run;
	/* Pads the row to whole cache lines. */
	__u64 unused[4];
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
	/* Adds `task` to a loop's waiters, for a preexisting wait, whose entry no hook saw. */
	ROW_ADD_WAITER,
	/* Removes such a waiter, unless a hook has. It had left its wait by `time_ns`. */
	ROW_REMOVE_WAITER,
	/* Opens a busy stretch at `time_ns`, of `task`, or of an unknown thread if that is 0. */
	ROW_BEGIN_STRETCH,
	/* Discards the busy stretch that began at `time_ns`. Returns whether it was still open. */
	ROW_DROP_STRETCH,
	/*
	 * Sends the loop's open stall, and with a nonzero `number` also its thread's snapshot.
	 * Returns an enum pending_work. If the loop's thread is unknown, `task` is any of its
	 * process.
	 */
	ROW_READ_STALL,
	/* Sends the open delay of the thread in slot `number`. */
	ROW_READ_DELAY,
	/* Turns the loop's event capture on if `number` is nonzero, and otherwise off. */
	ROW_SET_CAPTURED,
};

struct row_request {
	__u32 operation, slot;
	struct row_key key;
	__u64 task, time_ns;
	__u32 number;
	char comm[COMM_SIZE];
};

/* A row's results and times. The 32-bit buckets can wrap; user space only takes their deltas. */
struct measures {
	__u64 counters[COUNTERS];
	/* The longest busy stretch of the last even and of the last odd epoch that had one. */
	__u64 longest_busy[2];
	__u32 buckets[TIME_BUSY][HISTOGRAM_OCTAVES];
	__u32 busy_steps[BUSY_STEPS];
};
ASSERT_SIZE(struct measures, 1104);

struct error_key {
	__u32 row, errnum;
};

/* For a wait that no hook saw return. No real wait fails with EPERM and starts a busy stretch. */
#define UNKNOWN_RESULT (-1)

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
	/* Its first wait, or the end of its preexisting one; 0 before that. */
	__u64 first_seen_ns;
	__u64 group_detail;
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
	/* The result of its last wait, or UNKNOWN_RESULT. */
	__s32 returned;
	__u8 state, call;
	/* It is in a preexisting wait. */
	__u8 is_preexisting;
	/* An enum span_kind, while it is off its CPU. */
	__u8 span_kind;
	/* The task's nvcsw when a wait that predated an event capture last returned during it. */
	__u64 switches_on_return;
	__u32 slot;
	/* The slot of the loop that it left for its present one, or 0; and the last fd that it
	 * left. */
	__u32 outer;
	__s32 left_epfd;
	/* The index of its snapshot, while it is off its CPU; or 0. */
	__u32 snapshot;
	__u64 unused[2];
};
ASSERT_SIZE(struct thread, 128);

/* Where a thread that is not marked as waiting has left its CPU. */
enum span_kind {
	SPAN_IN_HANDLER,
	/* After the exit hook of a wait, but before it was back in user code. */
	SPAN_ON_RETURN,
	/* In poll() or select() on its epoll fd. */
	SPAN_IN_POLL,
};

struct epoll_settings {
	/* --blocked, and a tenth of it. */
	__u64 stall_ns, short_stall_ns;
	__u32 snapshots_per_cpu;
	/* ROW_THREAD, ROW_CGROUP, or ROW_PROCESS for neither. */
	__u32 grouping;
	/* Whether results and times are recorded, and whether loops get rows of their own. */
	__u8 measures, has_loops;
	__u8 diagnoses;
	/* Whether threads that were waiting or stuck before the run are taken over. */
	__u8 adopts_threads;
	__u8 padding[4];
};
ASSERT_SIZE(struct epoll_settings, 32);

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
	/* Calls on the fd that closed it or returned more than 0; successful epoll_ctl() calls for
	 * it. */
	__u64 successes, rearms;
	/* Reads that returned 0, and timers that were set to the past. */
	__u64 ends_of_file, past_deadlines;
	/* The reads and writes among `successes` that a thread of a captured loop made. */
	__u64 own_reads, own_writes;
	/* Calls that failed; and for an io_uring, the requests that were submitted to it. */
	__u64 failures, submissions;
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

enum socket_kind {
	SOCKET_OTHER,
	SOCKET_LISTENER,
	/* TCP, or Unix with a name at one end. */
	SOCKET_CONNECTION,
	/* From socketpair(). What it holds may be only wake-ups: see `has_only_wakeups`. */
	SOCKET_PAIR,
};

/* What is queued on a socket. A pipe has only `position`, and another file is all zero. */
struct socket_queues {
	/* Changes when the process reads from the socket, or accepts a connection. */
	__u64 position;
	/* Unread bytes of a TCP or Unix socket; or a listener's unaccepted connections. */
	__u32 queued;
	/* While nothing is read, this changes when the peer sends more or closes. */
	__u32 arrivals;
	/* Changes when the process writes to a TCP socket. */
	__u32 written;
	/* An enum socket_kind. */
	__u8 kind;
	/* The receive buffer is full, or has less than SO_RCVLOWAT. */
	__u8 holds_back;
	/* The peer is not taking what the process has to send. */
	__u8 is_congested;
	/* A Unix socket's messages have at most 8 bytes on average, and none is read in part. */
	__u8 has_only_wakeups;
};

/* What made a process read from a socket that it had left unread. */
enum pause_end {
	PAUSE_GOES_ON,
	/* epoll had reported nothing new from the peer. */
	PAUSE_ENDED_BY_PROGRAM,
	PAUSE_ENDED_BY_PEER,
};

/* A socket whose next read is waited for. Its key is a struct fd_use_key. */
struct awaited_read {
	/* As in struct registration. */
	__u64 file, item;
	__u32 arrivals;
	/* An enum pause_end. */
	__u32 end;
};

/* One fd that is registered in an epoll instance: a copy from the kernel's struct epitem. */
struct registration {
	__s32 fd;
	__u32 mask;
	__u64 data, inode;
	/* The addresses of its struct file and its struct epitem. */
	__u64 file, item;
	__u32 device;
	__u16 mode;
	/* The fd has been closed, or refers to another file. */
	__u8 is_stale;
	/* The epitem is on the instance's ready list. */
	__u8 is_ready;
	/* With `reads_queues`. */
	struct socket_queues queues;
};

#define REGISTRATIONS_PER_BATCH 128

/* A batch of an instance's registrations, in ep_cmp_ffd() order: by file address, then by fd. */
struct registration_batch {
	/* In: our fd for the directory /proc/PID, and that process's epoll fd. */
	__s32 proc_dir, epfd;
	/* In and out: the cursor, which is the last registration listed. Zeroes to start. */
	__u64 last_file;
	__s32 last_fd;
	__u32 count, is_last, reads_queues;
	struct registration items[REGISTRATIONS_PER_BATCH];
};

#define FDS_PER_BATCH 256
#define LISTENERS_PER_BATCH 64

/* The listeners with unaccepted connections, among FDS_PER_BATCH fds of a process. */
struct listener_batch {
	/* In: our fd for the directory /proc/PID, and the first fd to read. */
	__s32 proc_dir, first_fd;
	/* Out. The size of the process's fd table is 0 once it has exited. */
	__u32 count, table_size;
	struct queued_listener {
		__u64 file;
		__s32 fd;
		struct socket_queues queues;
	} items[LISTENERS_PER_BATCH];
};

/* Identifies one thread. The start time tells it from a later task at the same address. */
struct thread_identity {
	/* The task_struct's address, and its start_time, or 0 to match any. */
	__u64 task, start_time;
};

/* The request and result of read_task_state(): a snapshot of a thread and of one of its fds. */
struct task_state {
	/* In: our fd for the directory /proc/TID, or -1; and the thread's fd to read, or -1. */
	__s32 proc_dir, fd;
	/* Out. Also selects the thread if `proc_dir` is -1. */
	struct thread_identity identity;
	/*
	 * The struct file behind `fd` and its inode's number; for a Unix socket, its peer's file.
	 */
	__u64 file, inode, peer_file;
	/* The struct pt_regs that was saved when the thread last entered the kernel. */
	__u64 registers[TASK_REGISTER_WORDS];
	__u64 thread_pointer, sleeps, preemptions;
	/* Changes with each exec. */
	__u64 exec_id;
	__u32 global_pid, global_parent;
	__u8 is_found, is_runnable, is_on_cpu, is_32bit;
	/* A reader of the process's memory or mappings would have to wait. */
	__u8 is_mmap_locked;
	/* `fd` is a socket with messages on its error queue. */
	__u8 has_queued_errors;
	/* `fd` is an epoll instance, and the thread sleeps in poll() or select() on it. */
	__u8 polls_fd;
	/*
	 * If `fd` is an IPv4 or IPv6 socket; otherwise `address_family` is 0. The ports are in
	 * network byte order.
	 */
	__u16 address_family, state, local_port, peer_port;
	__u8 local[16], peer[16];
};

/* Whether events were waiting for a loop. Of two findings, the higher one stands. */
enum pending_work {
	WORK_NOT_CHECKED,
	WORK_NONE,
	WORK_UNKNOWN,
	WORK_PENDING,
};

/* What goes through the `stall_records` ring. Each record starts with a struct stall_key. */
enum stall_record_type {
	RECORD_STALL,
	RECORD_DELAY,
	RECORD_SNAPSHOT,
};

struct stall_key {
	__u32 type, loop;
	/* When the busy stretch began. */
	__u64 stretch_ns;
};

/* A stall, a short stall or a delay. */
struct stall_record {
	struct stall_key key;
	__u64 start_ns, end_ns;
	/*
	 * `time` lacks the thread's open span, which began at `open_since_ns`, and its time on CPU.
	 */
	struct time_split time, open;
	__u64 open_since_ns;
	struct task_name thread;
	__u32 sleeps;
	/* What the wait before it returned, or UNKNOWN_RESULT. */
	__s32 returned;
	/* An enum pending_work. */
	__u8 work;
	__u8 is_ongoing;
	/* The thread is known, and its scheduler clock has followed this loop. */
	__u8 has_time;
	/* The stretch began at the return of a poll() or select() on the epoll fd. */
	__u8 follows_poll;
	/* The stretch is cut off at `end_ns`, where the thread began to exit. */
	__u8 ends_in_exit;
	/* See serves_one_client() in epollcount/stalls.bpf.h. */
	__u8 serves_one_client;
	/*
	 * The thread was in another loop; it is asleep in a wait there; that loop has been closed.
	 */
	__u8 is_nested, sleeps_in_inner_loop, inner_loop_is_closed;
};

#define MAX_KERNEL_FRAMES 64

struct kernel_chain {
	__u64 count, frames[MAX_KERNEL_FRAMES];
	struct caller_hints hints;
};

struct kernel_name {
	__u64 address;
	/* Out: "function+offset/size [module]", or else the address in hex. */
	char text[256];
};

/* A thread's stacks, from a switch out or a timer interrupt. A record ends where `user` does. */
struct snapshot {
	struct stall_key key;
	/* The time of each part that this stands for. All zero if ROW_READ_STALL has sent it. */
	__u64 weights[TIME_PARTS];
	/* When the thread left its CPU; 0 if it is on it. */
	__u64 since_ns;
	/* The slot of the thread that has this snapshot, or 0. */
	__u32 owner;
	__u8 is_32bit, waits_for_io, waits_for_mmap_lock;
	/* The task that was current at the wake-up, if `waker_chain` has frames. */
	struct task_name waker;
	struct kernel_chain kernel, waker_chain;
	struct user_stack_copy user;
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
