/*
 * Detaches uprobes from a file before it is overwritten in place. A uprobe belongs to an inode and
 * an offset, so uprobe_mmap() would put a breakpoint inside some instruction of the new contents.
 *
 * A read lease makes whoever opens the file for writing wait until the probes are detached. Where
 * the kernel grants no lease, inotify and the file's mtime reveal a write just after it happens. A
 * separate thread waits for all three, since the main thread can block on a slow reader of the
 * output.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "probesample/attach/probes.h"

struct overwrite_guard {
	struct probes *probes;
	/* Descriptors; each is 0 if not open. */
	int file, lease_signals, inotify, stop;
	/* /proc/self/fd/N, which reaches the guarded file even if another is renamed over it. */
	char path[32];
	/* The CRC of the code around the probes, and the latest mtime at which it matched. */
	uint32_t checksum;
	uint64_t unchanged_mtime;
	bool has_thread;
	pthread_t thread;
	/* The thread has detached the probes. */
	atomic_bool has_detached;
	/* Valid once `has_detached` is set. */
	bool detached_before_write;
};

/* Call before attaching. Fails if the file has changed since the sites were read from it. */
int overwrite_guard_open(struct overwrite_guard *guard, struct probes *probes);
/* Call after attaching. The guard thread then owns the probes' descriptors. */
int overwrite_guard_start(struct overwrite_guard *guard);
/* Stops the thread, detaches the probes, and releases the lease. */
void overwrite_guard_detach(struct overwrite_guard *guard);
/* Adds a note if the file has been written or replaced. */
void overwrite_guard_note(const struct overwrite_guard *guard);
