/* Resolves cgroups through /proc/self/mounts and /proc/PID/cgroup. */
#include "lib/host/cgroup.h"

#include <dirent.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

/* A line of /proc/self/cgroup is "number:controller,...:path". */
static uint32_t hierarchy_of(const struct mntent *mount)
{
	char *text = file_read("/proc/self/cgroup"), *rest = text, *line;
	uint32_t found = 0;

	while (!found && (line = strsep(&rest, "\n"))) {
		const char *number = strsep(&line, ":"), *controller = strsep(&line, ",:");

		if (controller && *controller && hasmntopt(mount, controller))
			found = (uint32_t)strtoul(number, NULL, 10);
	}
	free(text);
	return found;
}

/* Fills in `cgroup` if `directory` is a directory on this mount. Takes ownership of `directory`. */
static bool set_if_on_mount(struct cgroup *cgroup, const struct mntent *mount, char *directory)
{
	struct stat own, root;

	if (stat(directory, &own) || !S_ISDIR(own.st_mode) || stat(mount->mnt_dir, &root) ||
	    own.st_dev != root.st_dev) {
		free(directory);
		return false;
	}
	free(cgroup->directory);
	free(cgroup->mount);
	*cgroup = (struct cgroup){ directory, xstrdup(mount->mnt_dir), own.st_ino,
				   !strcmp(mount->mnt_type, "cgroup") ? hierarchy_of(mount) : 0 };
	return true;
}

/* Returns how many hierarchies of that file system type contain the cgroup. */
static size_t search_mounts(struct cgroup *cgroup, const char *type, const char *name,
			    bool is_directory)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	size_t count = 0;

	while (mounts && (mount = getmntent(mounts))) {
		uint32_t before = cgroup->hierarchy;

		if (!strcmp(mount->mnt_type, type) &&
		    set_if_on_mount(cgroup, mount,
				    is_directory ? xstrdup(name)
						 : xasprintf("%s/%s", mount->mnt_dir, name)))
			count += !count || cgroup->hierarchy != before;
	}
	if (mounts)
		endmntent(mounts);
	return count;
}

int cgroup_find(struct cgroup *cgroup, const char *name)
{
	size_t count = search_mounts(cgroup, "cgroup2", name, true)
			       ?: search_mounts(cgroup, "cgroup", name, true)
			       ?: search_mounts(cgroup, "cgroup2", name, false)
			       ?: search_mounts(cgroup, "cgroup", name, false);

	if (count > 1)
		return error_usage(
			"-c: %zu cgroup v1 hierarchies have '%s': give its directory, such as %s",
			count, name, cgroup->directory);
	return count ? 0
		     : error_usage("-c: no cgroup '%s': give its directory, or its path as in "
				   "/proc/PID/cgroup",
				   name);
}

/* The cgroup v2 mount point. Cached, because a container host has thousands of mounts. */
static const char *unified_mount(void)
{
	static struct cgroup root;
	static bool is_searched;

	if (!is_searched)
		search_mounts(&root, "cgroup2", "", false);
	is_searched = true;
	return root.mount;
}

/* `path` is as in /proc/PID/cgroup, where one outside our cgroup namespace starts with "/..". */
static uint64_t id_at(const char *mount, const char *path)
{
	struct stat status;
	char *directory;
	uint64_t id;

	if (!mount || !path || text_starts_with(path, "/.."))
		return 0;
	directory = xasprintf("%s%s", mount, path);
	id = stat(directory, &status) ? 0 : status.st_ino;
	free(directory);
	return id;
}

uint64_t cgroup_id_of(const struct cgroup *other, uint32_t tid)
{
	char *text = file_read("/proc/%u/cgroup", tid), *rest = text, *line;
	const char *mount = other->mount ?: unified_mount();
	uint64_t id = 0;

	while (!id && (line = strsep(&rest, "\n")))
		if (strtoul(strsep(&line, ":"), NULL, 10) == other->hierarchy && strsep(&line, ":"))
			id = id_at(mount, line);
	free(text);
	return id;
}

static char *path_for_cpu(uint32_t tid, bool *is_v1)
{
	static const char *const v1_controllers[] = { "cpu", "cpu,*", "*,cpu", "*,cpu,*", NULL };
	char *text = file_read("/proc/%u/cgroup", tid), *rest = text, *line, *path;
	const char *found = NULL;

	while ((line = strsep(&rest, "\n"))) {
		const char *controllers = strsep(&line, ":") ? strsep(&line, ":") : NULL;

		if (line &&
		    (text_matches_any(controllers, v1_controllers) || (!*controllers && !found))) {
			found = line;
			*is_v1 = *controllers;
		}
	}
	path = found ? xstrdup(found) : NULL;
	free(text);
	return path;
}

char *cgroup_path_for_cpu(uint32_t tid)
{
	return path_for_cpu(tid, &(bool){ false });
}

bool cgroup_v1_controls_cpu(void)
{
	bool is_v1 = false;

	free(path_for_cpu((uint32_t)getpid(), &is_v1));
	return is_v1;
}

bool cgroup_path_has_id(const char *path, uint64_t id)
{
	return id && id_at(unified_mount(), path) == id;
}

struct search {
	uint64_t id;
	char *path;
};

static void keep_if_wanted(void *context, const char *directory, uint64_t id)
{
	struct search *search = context;
	const char *path = directory + strlen(unified_mount());

	if (id == search->id && !search->path)
		search->path = xstrdup(*path ? path : "/");
}

char *cgroup_path_of_id(uint64_t id)
{
	struct search search = { id };

	if (unified_mount())
		cgroup_walk(unified_mount(), keep_if_wanted, &search);
	return search.path;
}

void cgroup_walk(const char *directory, cgroup_visitor *visit, void *context)
{
	DIR *listing = opendir(directory);
	const struct dirent *entry;
	struct stat status;

	if (!listing)
		return;
	if (!fstat(dirfd(listing), &status))
		visit(context, directory, status.st_ino);
	while ((entry = readdir(listing))) {
		char *child;

		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;
		child = xasprintf("%s/%s", directory, entry->d_name);
		cgroup_walk(child, visit, context);
		free(child);
	}
	closedir(listing);
}
