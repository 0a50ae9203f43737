/*
 * Detaches uprobes from a file that is overwritten in place, before the new contents can run. A
 * uprobe belongs to an inode and an offset, so uprobe_mmap() would put a breakpoint inside some
 * instruction of the new contents.
 *
 * inotify tells of each write. Closing probes takes a while, so if the contents have changed, a
 * fanotify mark makes whoever opens the file wait for our permission meanwhile. No writer waits.
 * The mark is not set beforehand, since it taints Debian's kernels. Closing the fanotify descriptor
 * lets all who wait go on. Its events are never read: the kernel denies an open whose event the
 * reader has no descriptor for.
 *
 * Without those two, a read lease makes the writer wait instead, or fail if it will not
 * block. Without a lease either, the file's mtime reveals a write just after it happens.
 *
 * The watching is done by a process of its own, since ours can be stopped, or blocked on its
 * output. That process shares our table of descriptors, and so can close the probes.
 */
#pragma once

#include <stdatomic.h>

#include "probesample/attach/probes.h"

struct guarded_file {
	const struct elf_file *elf;
	int fd;
	/* /proc/self/fd/N, which reaches the guarded file even if another is renamed over it. */
	char path[32];
	/* The CRC of the headers and the code around the probes, and its latest matching mtime. */
	uint32_t checksum;
	uint64_t unchanged_mtime;
	bool has_lease;
};

enum overwrite_outcome {
	OVERWRITE_NOT_SEEN,
	OVERWRITE_CAUGHT_AT_NEXT_OPEN,
	OVERWRITE_CAUGHT_BY_LEASE,
	OVERWRITE_SEEN_LATE,
};

/* In memory that the guard's process shares with ours. */
struct overwrite_verdict {
	size_t file;
	_Atomic enum overwrite_outcome outcome;
};

struct overwrite_guard {
	struct probes *probes;
	/* In the order of the sites' `files`. */
	VECTOR(struct guarded_file) files;
	/* The perf events and BPF links that were open before any probe was. */
	id_list other_events;
	/* Descriptors, or -1. `stop` is an eventfd. */
	int inotify, fanotify, stop;
	/* The guard's process, or 0. */
	pid_t pid;
	struct overwrite_verdict *verdict;
};

/* Call before attaching anything. */
int overwrite_guard_open(struct overwrite_guard *guard, struct probes *probes);
/*
 * Guards the files that the sites have gained. Fails if one has changed since it was read. The
 * guard may then close the probes at any time, and leaves their descriptors open as something else.
 */
int overwrite_guard_update(struct overwrite_guard *guard);
bool overwrite_guard_has_detached(const struct overwrite_guard *guard);
/* Ends the guard's process, detaches the probes, and then lets go of the files. */
void overwrite_guard_detach(struct overwrite_guard *guard);
/* Adds a note if a file has been written or replaced. */
void overwrite_guard_note(const struct overwrite_guard *guard);
