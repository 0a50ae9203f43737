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

static uLong add_checksum(uLong crc, int fd, uint64_t offset)
{
	uint8_t bytes[2 * COMPARED_BYTES] = { 0 };
	uint64_t start = offset > COMPARED_BYTES ? offset - COMPARED_BYTES : 0;

	return pread(fd, bytes, sizeof(bytes), (off_t)start) < 0 ? crc
								 : crc32(crc, bytes, sizeof(bytes));
}

static uint32_t checksum_around_probes(const struct overwrite_guard *guard,
				       const struct guarded_file *file)
{
	size_t index = (size_t)(file - guard->files.items);
	uLong crc = 0;

	vector_for_each(site, &guard->probes->sites->all) {
		if (!index)
			crc = add_checksum(crc, file->fd, site->file_offset);
		vector_for_each(point, &site->returns.exits)
			if (point->file == index)
				crc = add_checksum(crc, file->fd, point->place);
	}
	return (uint32_t)crc;
}

/* A new mtime alone does not prove a write: touch(1) sets one too. */
static bool has_changed(const struct overwrite_guard *guard, struct guarded_file *file)
{
	struct stat now;

	if (fstat(file->fd, &now))
		return false;
	if (now.st_size != file->elf->status.st_size ||
	    (clock_ns_of(now.st_mtim) != file->unchanged_mtime &&
	     checksum_around_probes(guard, file) != file->checksum))
		return true;
	file->unchanged_mtime = clock_ns_of(now.st_mtim);
	return false;
}

static int open_lease_signals(void)
{
	sigset_t lease_broken;

	sigemptyset(&lease_broken);
	sigaddset(&lease_broken, SIGIO);
	pthread_sigmask(SIG_BLOCK, &lease_broken, NULL);
	return signalfd(-1, &lease_broken, SFD_CLOEXEC);
}

static int add_file(struct overwrite_guard *guard, const struct elf_file *elf)
{
	struct guarded_file *file = vector_push(&guard->files);
	struct stat status;

	*file = (struct guarded_file){ elf, open(elf->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) };
	if (file->fd < 0)
		return error_system(errno, "cannot read %s", elf->path);
	snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", file->fd);

	file->has_lease = guard->lease_signals >= 0 && !fcntl(file->fd, F_SETLEASE, F_RDLCK);
	if (!file->has_lease)
		log_verbose("no lease on %s: %s", elf->path, strerror(errno));
	file->watch = inotify_add_watch(guard->inotify, file->path, IN_MODIFY);
	file->checksum = checksum_around_probes(guard, file);
	file->unchanged_mtime = clock_ns_of(elf->status.st_mtim);
	if (fstat(file->fd, &status) || !is_same_file(&status, &elf->status) ||
	    status.st_size != elf->status.st_size ||
	    clock_ns_of(status.st_mtim) != file->unchanged_mtime)
		return error_failed("%s changed while it was being read: run again", elf->path);
	return 0;
}

int overwrite_guard_open(struct overwrite_guard *guard, struct probes *probes)
{
	int err = 0;

	*guard = (struct overwrite_guard){ probes, .lease_signals = open_lease_signals(),
					   .inotify = inotify_init1(IN_CLOEXEC) };
	vector_for_each(elf, &probes->sites->files)
		err = err ?: add_file(guard, *elf);
	return err;
}

/* Returns the watch, or -1. Deleting a file queues IN_IGNORED and the like, which are not writes.
 */
static int read_modified(int inotify)
{
	struct inotify_event event;

	return read(inotify, &event, sizeof(event)) == sizeof(event) && (event.mask & IN_MODIFY)
		       ? event.wd
		       : -1;
}

/* While a lease is being broken, F_GETLEASE gives the type that it is to become. */
static bool is_awaited(const struct guarded_file *file)
{
	return file->has_lease && fcntl(file->fd, F_GETLEASE) != F_RDLCK;
}

static struct guarded_file *find_written(struct overwrite_guard *guard, bool has_signal,
					 int modified)
{
	vector_for_each(file, &guard->files)
		if (is_awaited(file) || (modified >= 0 && file->watch == modified) ||
		    has_changed(guard, file))
			return file;
	return has_signal ? guard->files.items : NULL;
}

static void *guard_files(void *argument)
{
	struct overwrite_guard *guard = argument;
	struct pollfd fds[] = { { guard->stop, POLLIN },
				{ guard->lease_signals, POLLIN },
				{ guard->inotify, POLLIN } };
	struct guarded_file *written;

	do {
		poll(fds, ARRAY_SIZE(fds), MTIME_CHECK_PERIOD_MS);
		if (fds[0].revents)
			return NULL;
		written = find_written(guard, fds[1].revents,
				       fds[2].revents ? read_modified(guard->inotify) : -1);
	} while (!written);
	probes_close_all(guard->probes);
	guard->written = written;
	guard->detached_before_write = is_awaited(written) && !has_changed(guard, written);
	vector_for_each(file, &guard->files)
		fcntl(file->fd, F_SETLEASE, F_UNLCK);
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
	errnum = pthread_create(&guard->thread, NULL, guard_files, guard);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	guard->has_thread = !errnum;
	return errnum ? error_system(errnum, "cannot watch %s for writes",
				     guard->probes->sites->path)
		      : 0;
}

void overwrite_guard_detach(struct overwrite_guard *guard)
{
	int *fds[] = { &guard->lease_signals, &guard->inotify, &guard->stop };

	if (guard->has_thread && !eventfd_write(guard->stop, 1))
		pthread_join(guard->thread, NULL);
	guard->has_thread = false;
	if (guard->probes)
		probes_close_all(guard->probes);
	vector_for_each(file, &guard->files)
		if (file->fd >= 0)
			close(file->fd);
	vector_free(&guard->files);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		if (*fds[i] > 0)
			close(*fds[i]);
		*fds[i] = 0;
	}
}

/* With -p, the path is under /proc/PID, and the process keeps the file that it mapped. */
static void note_if_replaced(const struct elf_file *elf)
{
	struct stat now;

	if (!text_starts_with(elf->path, "/proc/") && !stat(elf->path, &now) &&
	    !is_same_file(&now, &elf->status))
		note_warn(
			"file_replaced",
			"%s was replaced by another file, which is not probed: only programs that "
			"started before then are counted",
			elf->path);
}

void overwrite_guard_note(const struct overwrite_guard *guard)
{
	if (!guard->has_detached)
		vector_for_each(file, &guard->files)
			note_if_replaced(file->elf);
	else if (guard->detached_before_write)
		note_warn("file_overwritten",
			  "%s was opened for writing, so the probes came off before it could be "
			  "overwritten; later calls are not counted",
			  guard->written->elf->path);
	else
		note_warn("file_overwritten",
			  "%s was overwritten, and the probes came off just after: later calls are "
			  "not counted, and a program that started from it in between may have "
			  "been corrupted",
			  guard->written->elf->path);
}
