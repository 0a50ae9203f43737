/* Tells from a sample's stacks what the thread slept for, who woke it, and what it was doing. */
#pragma once

#include "epollcount/stalls/call_tree.h"
#include "sched_clock.h"

/* In the order in which they are tried: a page fault, say, can be inside a read from a socket. */
enum wait_reason {
	WAIT_MMAP_LOCK,
	WAIT_MEMORY_HIGH,
	WAIT_RECLAIM,
	WAIT_PAGE_FAULT,
	WAIT_IO_URING,
	WAIT_DISK,
	WAIT_FUTEX,
	WAIT_CHILD,
	WAIT_FILE_LOCK,
	WAIT_EPOLL,
	WAIT_POLL,
	WAIT_SOCKET,
	WAIT_PIPE,
	WAIT_TIMER,
	WAIT_SIGNAL,
	WAIT_UNKNOWN,
};

/* Work that a runtime, a library or the kernel does on the thread's behalf, on CPU or not. */
enum activity {
	ACTIVITY_GARBAGE_COLLECTION,
	ACTIVITY_SAFEPOINT,
	ACTIVITY_GIL,
	ACTIVITY_RECLAIM,
	ACTIVITY_FORK,
	ACTIVITY_SQLITE_LOCK,
	ACTIVITY_UNKNOWN,
};

struct reason {
	/* For JSON; for a sentence; and what to do about it. All are NULL for the unknown one. */
	const char *name, *phrase, *advice;
	/* fnmatch() patterns of the functions that show it. */
	const char *const *functions;
};

extern const struct reason wait_reasons[WAIT_UNKNOWN + 1], activities[ACTIVITY_UNKNOWN + 1];

struct waker {
	/*
	 * "timer", "network", "disk" or "other" if an interrupt woke the thread; `task` is then 0.
	 */
	const char *interrupt;
	struct task_name task;
};

struct sleep_evidence {
	/* The kernel stacks of the sleeper and of its waker. Either may be empty. */
	const struct call_path *kernel, *waker;
	bool waits_for_io, waits_for_mmap_lock;
};

enum wait_reason wait_reason_of(const struct sleep_evidence *evidence);
/* `current` is the task that was running at the wake-up, and `kernel` its stack. */
struct waker waker_of(const struct task_name *current, const struct call_path *kernel);
enum activity activity_of(const struct call_path *path, const struct waker *waker,
			  enum wait_reason reason);
