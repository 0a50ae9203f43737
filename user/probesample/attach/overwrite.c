/* The guard's process, and its three ways to detect a write: inotify, a lease and the mtime. */
#include "probesample/attach/overwrite.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/fanotify.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "probesample.skel.h"
#include "probesample/attach/helper_process.h"

/* Neither a lease nor inotify sees a write by another NFS client, or under an overlay. */
#define CHECK_PERIOD_MS 100
/* How many bytes are checksummed on each side of a probe, and where the build id is. */
#define COMPARED_BYTES 256
#define HEADER_BYTES 2048
#define HIGHEST_PRIORITY (-20)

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

	for (uint64_t at = COMPARED_BYTES; at < HEADER_BYTES; at += 2UL * COMPARED_BYTES)
		crc = add_checksum(crc, file->fd, at);
	vector_for_each(site, &guard->probes->sites->all) {
		if (!index)
			crc = add_checksum(crc, file->fd, site->file_offset);
		for (size_t i = 0; i < site->returns.first_exits; i++)
			if (site->returns.exits.items[i].file == index)
				crc = add_checksum(crc, file->fd,
						   site->returns.exits.items[i].place);
	}
	return (uint32_t)crc;
}

/* A new mtime alone does not prove a write: touch(1) sets one too. */
static bool has_changed(const struct overwrite_guard *guard, struct guarded_file *file,
			bool is_suspect)
{
	struct stat now;

	if (fstat(file->fd, &now))
		return false;
	if (now.st_size != file->elf->status.st_size ||
	    ((is_suspect || clock_ns_of(now.st_mtim) != file->unchanged_mtime) &&
	     checksum_around_probes(guard, file) != file->checksum))
		return true;
	file->unchanged_mtime = clock_ns_of(now.st_mtim);
	return false;
}

static bool block_opens(const struct overwrite_guard *guard, const struct guarded_file *file)
{
	return !fanotify_mark(guard->fanotify, FAN_MARK_ADD, FAN_OPEN_PERM, file->fd, NULL);
}

/* It is not if the guard was stopped or frozen. */
static bool is_change_recent(const struct guarded_file *file)
{
	struct stat status;

	return !fstat(file->fd, &status) && time(NULL) - status.st_ctime <= 1;
}

static bool is_event(uint32_t fd)
{
	char link[32], target[32] = { 0 };

	snprintf(link, sizeof(link), "/proc/self/fd/%u", fd);
	return readlink(link, target, sizeof(target) - 1) > 0 &&
	       text_matches_any(target, (const char *const[]){ "anon_inode:bpf?link",
							       "anon_inode:?perf_event?", NULL });
}

static void note_other_event(void *guard, uint32_t fd)
{
	if (is_event(fd))
		*vector_push(&((struct overwrite_guard *)guard)->other_events) = (int)fd;
}

/* The recorder may be stopped before it has noted its newest probe, so its list would not do. */
static void close_if_probe(void *context, uint32_t fd)
{
	const struct overwrite_guard *guard = context;

	if (!id_list_has(&guard->other_events, (int)fd) && is_event(fd))
		dup3(guard->stop, (int)fd, O_CLOEXEC);
}

/* While a lease is being broken, F_GETLEASE gives the type that it is to become. */
static enum overwrite_outcome check(const struct overwrite_guard *guard, struct guarded_file *file,
				    bool has_event)
{
	if (has_changed(guard, file, has_event))
		return block_opens(guard, file) && has_event && is_change_recent(file)
			       ? OVERWRITE_CAUGHT_AT_NEXT_OPEN
			       : OVERWRITE_SEEN_LATE;
	return file->has_lease && fcntl(file->fd, F_GETLEASE) != F_RDLCK ? OVERWRITE_CAUGHT_BY_LEASE
									 : OVERWRITE_NOT_SEEN;
}

/* Without the files' descriptors, the recorder can attach nothing more. */
static void close_probes(struct overwrite_guard *guard)
{
	vector_for_each(file, &guard->files)
		if (!file->has_lease)
			dup3(guard->stop, file->fd, O_CLOEXEC);
	for_each_number_in("/proc/self/fd", UINT64_MAX, close_if_probe, guard);
	vector_for_each(file, &guard->files)
		dup3(guard->stop, file->fd, O_CLOEXEC);
	dup3(guard->stop, guard->fanotify, O_CLOEXEC);
}

/* The events are taken before the files are checked, so that no write goes unseen. */
static bool guard_once(struct overwrite_guard *guard)
{
	char events[1024];
	bool has_event = read(guard->inotify, events, sizeof(events)) > 0;
	enum overwrite_outcome outcome = OVERWRITE_NOT_SEEN;

	for (size_t i = 0; !outcome && i < guard->files.count; i++) {
		outcome = check(guard, &guard->files.items[i], has_event);
		guard->verdict->file = i;
	}
	guard->verdict->outcome = outcome;
	if (outcome)
		close_probes(guard);
	return !outcome;
}

static _Noreturn void run_guard(struct overwrite_guard *guard, pid_t recorder)
{
	struct pollfd fds[] = { { guard->stop, POLLIN }, { guard->inotify, POLLIN } };

	helper_process_begin("overwrite-guard", recorder);
	/* It must get a CPU before the writer has finished, and has started the new program. */
	setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY);
	while (poll(fds, ARRAY_SIZE(fds), CHECK_PERIOD_MS) >= 0 && !fds[0].revents &&
	       guard_once(guard))
		;
	_exit(0);
}

static void stop_guard(struct overwrite_guard *guard)
{
	eventfd_t count;

	if (!guard->pid)
		return;
	eventfd_write(guard->stop, 1);
	waitpid(guard->pid, NULL, __WALL);
	eventfd_read(guard->stop, &count);
	guard->pid = 0;
}

static int start_guard(struct overwrite_guard *guard)
{
	pid_t recorder = getpid(), pid = (pid_t)syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0);

	if (!pid)
		run_guard(guard, recorder);
	if (pid < 0)
		return error_system(errno, "cannot watch %s for writes",
				    guard->probes->sites->path);
	guard->pid = pid;
	guard->probes->skel->bss->guard_pid = (__u32)pid;
	return 0;
}

static int add_file(struct overwrite_guard *guard, const struct elf_file *elf)
{
	struct guarded_file *file = vector_push(&guard->files);
	struct stat status;

	*file = (struct guarded_file){ elf, elf_file_reopen(elf) };
	if (file->fd < 0)
		return error_system(errno, "cannot read %s", elf->path);
	snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", file->fd);
	if (guard->fanotify < 0 ||
	    inotify_add_watch(guard->inotify, file->path, IN_MODIFY | IN_CLOSE_WRITE) < 0) {
		log_verbose("no fanotify or inotify for %s", elf->path);
		signal(SIGIO, SIG_IGN);
		file->has_lease = !fcntl(file->fd, F_SETLEASE, F_RDLCK);
	}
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
	void *shared = mmap(NULL, sizeof(*guard->verdict), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int stop = shared == MAP_FAILED ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (stop < 0)
		return error_system(errno, "cannot watch %s for writes", probes->sites->path);
	*guard = (struct overwrite_guard){
		probes, .inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK),
		.fanotify = fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC, O_RDONLY), .stop = stop,
		.verdict = shared
	};
	vector_for_each(site, &probes->sites->all)
		site->returns.first_exits = site->returns.exits.count;
	for_each_number_in("/proc/self/fd", UINT64_MAX, note_other_event, guard);
	return overwrite_guard_update(guard);
}

bool overwrite_guard_has_detached(const struct overwrite_guard *guard)
{
	return guard->verdict && guard->verdict->outcome;
}

int overwrite_guard_update(struct overwrite_guard *guard)
{
	const struct sites *sites = guard->probes->sites;
	int err = 0;

	/* The OOM killer, or a user, may have ended it. */
	if (guard->pid && waitpid(guard->pid, NULL, WNOHANG | __WALL))
		guard->pid = 0;
	if (guard->pid && guard->files.count == sites->files.count)
		return 0;
	stop_guard(guard);
	if (overwrite_guard_has_detached(guard))
		return 0;
	while (!err && guard->files.count < sites->files.count)
		err = add_file(guard, sites->files.items[guard->files.count]);
	return err ?: start_guard(guard);
}

void overwrite_guard_detach(struct overwrite_guard *guard)
{
	if (!guard->probes)
		return;
	probes_close_all(guard->probes);
	stop_guard(guard);
	vector_for_each(file, &guard->files)
		close(file->fd);
	close(guard->inotify);
	close(guard->fanotify);
	close(guard->stop);
	munmap(guard->verdict, sizeof(*guard->verdict));
	vector_free(&guard->files);
	vector_free(&guard->other_events);
	*guard = (struct overwrite_guard){ 0 };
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
	static const char *const texts[] = {
		[OVERWRITE_CAUGHT_AT_NEXT_OPEN] = "was overwritten, so the probes came off before "
						  "it could be run again; later "
						  "calls are not counted",
		[OVERWRITE_CAUGHT_BY_LEASE] =
			"was opened for writing, so the probes came off before it could be "
			"overwritten; later calls are not counted",
		[OVERWRITE_SEEN_LATE] =
			"was overwritten, and the probes came off just after: later calls are not "
			"counted, and a program that started from it in between may have been "
			"corrupted",
	};

	if (overwrite_guard_has_detached(guard))
		note_warn("file_overwritten", "%s %s",
			  guard->files.items[guard->verdict->file].elf->path,
			  texts[guard->verdict->outcome]);
	else
		vector_for_each(file, &guard->files)
			note_if_replaced(file->elf);
}
