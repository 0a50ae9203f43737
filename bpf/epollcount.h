/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#pragma once

#include "target.h"

#define EPOLL_MAX_PROCESSES 8192
#define EPOLL_MAX_THREADS 32768
#define EPOLL_MAX_ERROR_COUNTERS 16384

enum epoll_call {
	CALL_EPOLL_WAIT,
	CALL_EPOLL_PWAIT,
	CALL_EPOLL_PWAIT2,
	CALL_KINDS,
};

/* Each process has these counters, after one for each kind of call. */
enum epoll_counter {
	COUNTER_EVENTS = CALL_KINDS,
	COUNTER_READY,
	COUNTER_TIMEOUTS,
	COUNTER_EMPTY_POLLS,
	COUNTERS,
};

enum epoll_loss {
	LOSS_NO_ROOM_FOR_CALL,
	LOSS_NO_ROOM_FOR_RESULT,
	LOSS_MISSED_EXIT,
	LOSS_UNREADABLE_TIMEOUT,
	LOSSES,
};

/* With its start time, a process stays apart from a later one that reuses its pid. */
struct process_key {
	__u64 start_time;
	__u32 global_pid;
	/* 0 for the process itself; in the `errors` map, an errno. */
	__u32 errnum;
};
ASSERT_SIZE(struct process_key, 16);

struct process_counts {
	__u64 counters[COUNTERS];
	char comm[COMM_SIZE];
	__u32 pid;
	__u32 has_exited;
};
ASSERT_SIZE(struct process_counts, 80);

struct thread_state {
	struct process_key process;
	__u32 tid;
	__u32 is_waiting;
};
ASSERT_SIZE(struct thread_state, 24);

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

SHARED_INLINE bool epoll_call_in_any_abi(__u32 number)
{
	return epoll_call_of(number, false) != CALL_KINDS ||
	       epoll_call_of(number, true) != CALL_KINDS;
}
