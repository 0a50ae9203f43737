/*
 * Takes uprobes off a file before it is overwritten in place. A uprobe belongs to an inode and
 * an offset, so it would put a breakpoint inside some instruction of the new contents.
 *
 * A read lease makes whoever opens the file for writing wait until the probes are off. Where the
 * kernel grants none, inotify and the file's date tell of a write just after it. A thread of its
 * own waits for these, since the main one can be stuck on a slow reader of the output.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "probesample/attach/probes.h"

struct overwrite_guard {
	struct probes *probes;
	/* 0 if not open. */
	int file, lease_signals, inotify, stop;
	/* Reaches the guarded file even if its name is given to another. */
	char path[32];
	/* Of the code around the probes, and the last file date at which it matched. */
	uint32_t checksum;
	uint64_t unchanged_date;
	bool has_thread;
	pthread_t thread;
	/* The thread has taken the probes off. */
	atomic_bool has_detached;
	/* It did so before anything was written. */
	bool was_in_time;
};

/* Before attaching. Fails if the file is no longer what the sites were read from. */
int overwrite_guard_open(struct overwrite_guard *guard, struct probes *probes);
/* After attaching. From now on the probes' descriptors are the thread's. */
int overwrite_guard_start(struct overwrite_guard *guard);
/* Ends the thread, takes the probes off, and lets writers in. */
void overwrite_guard_detach(struct overwrite_guard *guard);
/* Adds a note if the file has been written or replaced. */
void overwrite_guard_note(const struct overwrite_guard *guard);
