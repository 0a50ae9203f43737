/* Tracks protected files by device and inode, and follows output symlinks one at a time. */
#include "lib/base/paths.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/vector.h"

/* The kernel's MAXSYMLINKS. */
#define MAX_SYMLINKS 40

struct protected_file {
	dev_t device;
	ino_t inode;
	const char *role;
};

static VECTOR(struct protected_file) protected_files;

static void protect(const struct stat *status, const char *role)
{
	if (S_ISREG(status->st_mode))
		*vector_push(&protected_files) =
			(struct protected_file){ status->st_dev, status->st_ino, role };
}

void path_protect(const char *path, const char *role)
{
	struct stat status;

	if (!stat(path, &status))
		protect(&status, role);
}

void path_protect_fd(int fd, const char *role)
{
	struct stat status;

	if (!fstat(fd, &status))
		protect(&status, role);
}

static bool is_on_file_system(int fd, long file_system)
{
	struct statfs where;

	return !fstatfs(fd, &where) && where.f_type == file_system;
}

static int check_input(int fd, const char *path, uint64_t limit, bool takes_pipe)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_usage("cannot read %s: %s", path, strerror(errno));
	if (S_ISFIFO(status.st_mode) && !(takes_pipe && is_on_file_system(fd, PIPEFS_MAGIC)))
		return error_usage("%s is a FIFO: give a regular file", path);
	if (S_ISREG(status.st_mode) && (uint64_t)status.st_size > limit)
		return error_usage("%s is too large: the limit is %" PRIu64 " MB", path,
				   limit >> 20);
	protect(&status, "one of this run's inputs");
	return 0;
}

int path_open_input(const char *path, uint64_t limit, bool takes_pipe)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	int err = check_input(fd, path, limit, takes_pipe);

	if (!err)
		fcntl(fd, F_SETFL, 0);
	else if (fd >= 0)
		close(fd);
	return err ? err : fd;
}

int path_check_input(const char *path, uint64_t limit)
{
	int fd = path_open_input(path, limit, false);

	return fd < 0 ? fd : close(fd);
}

bool path_is_elf(const char *path)
{
	char magic[SELFMAG];
	struct stat status;
	bool is_elf;
	int fd;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return false;
	is_elf = read(fd, magic, SELFMAG) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
	close(fd);
	return is_elf;
}

/* Libraries and debug files are discovered during the run, so every ELF file counts as an input. */
static int check_output(const char *path, const char *name)
{
	struct stat status;

	if (stat(path, &status))
		return 0;
	vector_for_each(file, &protected_files)
		if (file->device == status.st_dev && file->inode == status.st_ino)
			return error_usage("cannot write %s: it is %s", name, file->role);
	if (path_is_elf(path))
		return error_usage("cannot write %s: it is a program, library or debug file", name);
	return 0;
}

int path_check_output(const char *path)
{
	return check_output(path, path);
}

int path_check_output_fd(int fd, const char *name)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return check_output(link, name);
}

static bool is_trusted(uid_t owner)
{
	return !owner || owner == geteuid();
}

/* Anyone who can write to the directory could have planted a hard link to a victim file in it. */
static bool may_be_planted(int fd, const char *directory)
{
	struct stat file, parent;

	return !fstat(fd, &file) && S_ISREG(file.st_mode) && file.st_nlink > 1 &&
	       !stat(directory, &parent) &&
	       (!is_trusted(parent.st_uid) || (parent.st_mode & (S_IWGRP | S_IWOTH)));
}

void path_give_to_sudo_caller(int fd)
{
	const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");

	if (user && group && !geteuid() &&
	    fchown(fd, (uid_t)strtoul(user, NULL, 10), (gid_t)strtoul(group, NULL, 10)))
		log_verbose("an output stays root's: %s", strerror(errno));
}

/* A file that exists keeps its owner and mode. */
static int open_or_create(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0)
		path_give_to_sudo_caller(fd);
	else if (errno == EEXIST)
		fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	return fd;
}

static int open_following(const char *name, const char *path, int links);

/* Reads the symlink's owner and target from one descriptor, so it cannot be swapped in between. */
static int follow_link(const char *name, const char *path, const char *directory, int links)
{
	int link = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC), fd;
	char target[PATH_MAX] = { 0 }, *next;
	struct stat status;

	if (link < 0 || fstat(link, &status) ||
	    readlinkat(link, "", target, sizeof(target) - 1) < 0) {
		fd = error_system(errno, "cannot write %s", name);
	} else if (!is_trusted(status.st_uid)) {
		fd = error_usage(
			"cannot write %s: it is another user's link, and not a regular file", name);
	} else if (is_on_file_system(link, PROC_SUPER_MAGIC)) {
		/* /dev/stdout leads to a /proc/PID/fd link, whose target may have no path. */
		fd = open(path, O_WRONLY | O_CLOEXEC);
		fd = fd < 0 ? error_system(errno, "cannot write %s", name) : fd;
	} else {
		next = *target == '/' ? xstrdup(target) : xasprintf("%s/%s", directory, target);
		fd = open_following(name, next, links + 1);
		free(next);
	}
	if (link >= 0)
		close(link);
	return fd;
}

static int open_following(const char *name, const char *path, int links)
{
	char *copy = xstrdup(path);
	const char *directory = dirname(copy);
	int fd = open_or_create(path), errnum = errno;
	struct stat status;

	if (fd < 0 && links < MAX_SYMLINKS && !lstat(path, &status) && S_ISLNK(status.st_mode)) {
		fd = follow_link(name, path, directory, links);
	} else if (fd < 0) {
		fd = error_system(errnum, "cannot write %s", name);
	} else if (may_be_planted(fd, directory)) {
		close(fd);
		fd = error_usage(
			"cannot write %s: it is a hard link that another user may have made", name);
	}
	free(copy);
	return fd;
}

int path_open_output(const char *path)
{
	/*
	 * Check before opening: an open for writing can break the lease that another probesample
	 * run holds on a probed file, and that run then removes its probes.
	 */
	int fd = path_check_output(path) ?: open_following(path, path, 0);

	if (fd >= 0)
		path_protect_fd(fd, "another of this run's outputs");
	return fd;
}
