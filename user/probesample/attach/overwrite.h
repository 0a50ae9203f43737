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

struct guarded_file {
	const struct elf_file *elf;
	int fd;
	/* /proc/self/fd/N, which reaches the guarded file even if another is renamed over it. */
	char path[32];
	/* The CRC of the code around the probes, and the latest mtime at which it matched. */
	uint32_t checksum;
	uint64_t unchanged_mtime;
	int watch;
	bool has_lease;
};

struct overwrite_guard {
	struct probes *probes;
	/* In the order of the sites' `files`. */
	VECTOR(struct guarded_file) files;
	/* Descriptors; each is 0 if not open. */
	int lease_signals, inotify, stop;
	bool has_thread;
	pthread_t thread;
	/* The thread has detached the probes. */
	atomic_bool has_detached;
	/* Valid once `has_detached` is set. */
	const struct guarded_file *written;
	bool detached_before_write;
};

/* Call before attaching. Fails if a file has changed since the sites were read from it. */
int overwrite_guard_open(struct overwrite_guard *guard, struct probes *probes);
/* Call after attaching. The guard thread may then close the probes at any time. */
int overwrite_guard_start(struct overwrite_guard *guard);
/* Stops the thread, detaches the probes, and releases the leases. */
void overwrite_guard_detach(struct overwrite_guard *guard);
/* Adds a note if a file has been written or replaced. */
void overwrite_guard_note(const struct overwrite_guard *guard);
