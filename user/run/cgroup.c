#include "run/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"

static bool is_on(const char *path, long file_system)
{
	struct statfs status;

	return !statfs(path, &status) && status.f_type == file_system;
}

static int open_v2(const char *path)
{
	return is_on(path, CGROUP2_SUPER_MAGIC) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
						: -1;
}

static int open_below_mounts(const char *name)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	int fd = -1;

	while (mounts && fd < 0 && (mount = getmntent(mounts))) {
		if (!strcmp(mount->mnt_type, "cgroup2")) {
			char *path = xasprintf("%s/%s", mount->mnt_dir, name);

			fd = open_v2(path);
			free(path);
		}
	}
	if (mounts)
		endmntent(mounts);
	return fd;
}

int cgroup_open(const char *name)
{
	int fd = open_v2(name);

	if (fd < 0)
		fd = open_below_mounts(name);
	if (fd >= 0)
		return fd;
	if (is_on(name, CGROUP_SUPER_MAGIC))
		return error_usage("-c: %s is in a cgroup v1 hierarchy: name a cgroup v2", name);
	return error_usage(
		"-c: no cgroup '%s': give its folder, or its path as in /proc/PID/cgroup", name);
}
