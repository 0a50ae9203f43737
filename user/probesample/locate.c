#include "probesample/locate.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "run/watch.h"
#include "symbols/processes.h"

#ifdef __x86_64__
#define MULTIARCH "x86_64-linux-gnu"
#else
#define MULTIARCH "aarch64-linux-gnu"
#endif
#define LIBRARY_FOLDERS                                                                            \
	"/lib/" MULTIARCH ":/usr/lib/" MULTIARCH ":/lib64:/usr/lib64:/usr/lib:/lib:/usr/local/lib"

static char *keep_if_file(char *path, uint64_t inode)
{
	struct stat status;

	if (!stat(path, &status) && S_ISREG(status.st_mode) && (!inode || status.st_ino == inode))
		return path;
	free(path);
	return NULL;
}

/* After an upgrade, or in a container, the file that a process runs is not the one on disk. */
static char *find_mapped(const char *name, int pid)
{
	struct processes processes = { 0 };
	const struct process *process;
	char *path = NULL;

	processes_scan(&processes, (uint32_t)pid);
	process = processes_find(&processes, (uint32_t)pid);
	for (size_t i = 0; process && !path && i < process->mappings.count; i++) {
		const struct mapping *mapping = &process->mappings.items[i];
		const struct image *image = mapping->image;

		if (strcmp(name[0] == '/' ? image->path : basename(image->path), name) != 0)
			continue;
		path = keep_if_file(xasprintf("/proc/%d/root%s", pid, image->path), image->inode)
			       ?: keep_if_file(xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
							 pid, mapping->start, mapping->end),
					       0);
	}
	processes_free(&processes);
	return path;
}

static char *find_in_folders(const char *name, const char *folders)
{
	char *copy = xstrdup(folders ? folders : ""), *rest = copy, *folder, *path = NULL;

	while (!path && (folder = strsep(&rest, ":")))
		if (*folder)
			path = keep_if_file(xasprintf("%s/%s", folder, name), 0);
	free(copy);
	return path;
}

char *locate_elf(const char *name)
{
	id_list pids = watch_processes();
	const char *places[] = { ".", getenv("LD_LIBRARY_PATH"), LIBRARY_FOLDERS, getenv("PATH") };
	char *path = NULL;

	for (size_t i = 0; !path && i < pids.count; i++)
		path = find_mapped(name, pids.items[i]);
	vector_free(&pids);
	if (!path && strchr(name, '/'))
		return xstrdup(name);
	for (size_t i = 0; !path && i < ARRAY_SIZE(places); i++)
		path = find_in_folders(name, places[i]);
	if (!path)
		error_usage("no program or library is called %s: give its path", name);
	return path;
}
