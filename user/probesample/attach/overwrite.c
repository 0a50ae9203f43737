/* The guard thread, and its three ways to detect a write: a lease, inotify and the mtime. */
#include "probesample/attach/overwrite.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/clock.h"
#include "lib/base/notes.h"
#include "lib/base/text.h"

/* Neither a lease nor inotify sees a write by another NFS client, or under an overlay. */
#define MTIME_CHECK_PERIOD_MS 100
/* How many bytes are checksummed on each side of a probe. */
#define COMPARED_BYTES 256

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static uint32_t checksum_around_probes(const struct overwrite_guard *guard)
{
	uLong crc = 0;

	vector_for_each(site, &guard->probes->sites->all) {
		uint8_t bytes[2 * COMPARED_BYTES] = { 0 };
		uint64_t start =
			site->file_offset > COMPARED_BYTES ? site->file_offset - COMPARED_BYTES : 0;

		if (pread(guard->file, bytes, sizeof(bytes), (off_t)start) >= 0)
			crc = crc32(crc, bytes, sizeof(bytes));
	}
	return (uint32_t)crc;
}

/* A new mtime alone does not prove a write: touch(1) sets one too. */
static bool has_changed(struct overwrite_guard *guard)
{
	struct stat now;

	if (fstat(guard->file, &now))
		return false;
	if (now.st_size != guard->probes->sites->status.st_size ||
	    (clock_ns_of(now.st_mtim) != guard->unchanged_mtime &&
	     checksum_around_probes(guard) != guard->checksum))
		return true;
	guard->unchanged_mtime = clock_ns_of(now.st_mtim);
	return false;
}

static void take_lease(struct overwrite_guard *guard)
{
	sigset_t lease_broken;

	sigemptyset(&lease_broken);
	sigaddset(&lease_broken, SIGIO);
	pthread_sigmask(SIG_BLOCK, &lease_broken, NULL);
	guard->lease_signals = signalfd(-1, &lease_broken, SFD_CLOEXEC);
	if (guard->lease_signals < 0 || fcntl(guard->file, F_SETLEASE, F_RDLCK))
		log_verbose("no lease on %s: %s", guard->probes->sites->path, strerror(errno));
}

int overwrite_guard_open(struct overwrite_guard *guard, struct probes *probes)
{
	const struct sites *sites = probes->sites;
	struct stat status;

	*guard = (struct overwrite_guard){ probes,
					   open(sites->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) };
	if (guard->file < 0)
		return error_system(errno, "cannot read %s", sites->path);
	snprintf(guard->path, sizeof(guard->path), "/proc/self/fd/%d", guard->file);

	take_lease(guard);
	guard->inotify = inotify_init1(IN_CLOEXEC);
	inotify_add_watch(guard->inotify, guard->path, IN_MODIFY);
	guard->checksum = checksum_around_probes(guard);
	guard->unchanged_mtime = clock_ns_of(sites->status.st_mtim);
	if (fstat(guard->file, &status) || !is_same_file(&status, &sites->status) ||
	    status.st_size != sites->status.st_size ||
	    clock_ns_of(status.st_mtim) != guard->unchanged_mtime)
		return error_failed("%s changed while it was being read: run again", sites->path);
	return 0;
}

/* Deleting the file queues IN_IGNORED and similar events, which are not writes. */
static bool was_modified(int inotify)
{
	struct inotify_event event;

	return read(inotify, &event, sizeof(event)) == sizeof(event) && (event.mask & IN_MODIFY);
}

static void *guard_file(void *argument)
{
	struct overwrite_guard *guard = argument;
	struct pollfd fds[] = { { guard->stop, POLLIN },
				{ guard->lease_signals, POLLIN },
				{ guard->inotify, POLLIN } };

	do {
		poll(fds, ARRAY_SIZE(fds), MTIME_CHECK_PERIOD_MS);
		if (fds[0].revents)
			return NULL;
	} while (!fds[1].revents && !(fds[2].revents && was_modified(guard->inotify)) &&
		 !has_changed(guard));
	probes_close_all(guard->probes);
	guard->detached_before_write = fds[1].revents && !has_changed(guard);
	fcntl(guard->file, F_SETLEASE, F_UNLCK);
	guard->has_detached = true;
	return NULL;
}

int overwrite_guard_start(struct overwrite_guard *guard)
{
	sigset_t all, before;
	int errnum;

	guard->stop = eventfd(0, EFD_CLOEXEC);
	if (guard->stop < 0)
		return error_system(errno, "cannot watch %s for writes",
				    guard->probes->sites->path);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	errnum = pthread_create(&guard->thread, NULL, guard_file, guard);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	guard->has_thread = !errnum;
	return errnum ? error_system(errnum, "cannot watch %s for writes",
				     guard->probes->sites->path)
		      : 0;
}

void overwrite_guard_detach(struct overwrite_guard *guard)
{
	int *fds[] = { &guard->file, &guard->lease_signals, &guard->inotify, &guard->stop };

	if (guard->has_thread && !eventfd_write(guard->stop, 1))
		pthread_join(guard->thread, NULL);
	guard->has_thread = false;
	probes_close_all(guard->probes);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		if (*fds[i] > 0)
			close(*fds[i]);
		*fds[i] = 0;
	}
}

void overwrite_guard_note(const struct overwrite_guard *guard)
{
	const struct sites *sites = guard->probes->sites;
	struct stat now;

	if (guard->has_detached && guard->detached_before_write)
		note_warn("file_overwritten",
			  "%s was opened for writing, so the probes came off before it could be "
			  "overwritten; later calls are not counted",
			  sites->path);
	else if (guard->has_detached)
		note_warn("file_overwritten",
			  "%s was overwritten, and the probes came off just after: later calls are "
			  "not counted, and a program that started from it in between may have "
			  "been corrupted",
			  sites->path);
	/* With -p, the path is under /proc/PID, and the process keeps the file that it mapped. */
	else if (!text_starts_with(sites->path, "/proc/") && !stat(sites->path, &now) &&
		 !is_same_file(&now, &sites->status))
		note_warn(
			"file_replaced",
			"%s was replaced by another file, which is not probed: only programs that "
			"started before then are counted",
			sites->path);
}
