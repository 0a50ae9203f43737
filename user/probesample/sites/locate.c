/* Searches process mappings and the standard directories for the -x file. */
#include "probesample/sites/locate.h"

#include <sys/stat.h>

#include "lib/run/target.h"
#include "lib/symbols/processes.h"
#include "probesample/sites/loader.h"

#ifdef __x86_64__
#define MULTIARCH "x86_64-linux-gnu"
#else
#define MULTIARCH "aarch64-linux-gnu"
#endif
#define LIBRARY_DIRECTORIES                                                                        \
	"/lib/" MULTIARCH ":/usr/lib/" MULTIARCH ":/lib64:/usr/lib64:/usr/lib:/lib:/usr/local/lib"

static bool try_path(struct elf_source *source, const char *path_in_root)
{
	const char *path = intern_and_free(xasprintf("%s%s", source->root ?: "", path_in_root));
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	source->path = path;
	source->path_in_root = path_in_root;
	return true;
}

/* libz.so.1 is mapped as libz.so.1.2.13, and libc means libc.so.6. */
static bool path_has_name(const char *path, const char *name)
{
	const char *own = name[0] == '/' ? path : basename(path);
	size_t length = strlen(name);

	return !strncmp(own, name, length) &&
	       (!own[length] || (own[length] == '.' && strstr(own, ".so")));
}

/* After an upgrade, or in a container, the file that a process runs is not the one on disk. */
static void find_mapped(struct elf_source *source, const char *name, uint32_t pid)
{
	struct processes processes = { 0 };
	const struct process *process;

	processes_scan(&processes, pid);
	process = processes_find(&processes, pid);
	for (size_t i = 0; process && !source->path && i < process->mappings.count; i++) {
		const struct mapping *mapping = &process->mappings.items[i];

		if (path_has_name(mapping->image->path, name)) {
			source->path = intern_and_free(mapping_path(pid, mapping));
			source->path_in_root = intern(mapping->image->path);
		}
	}
	processes_free(&processes);
}

static void find_in_directories(struct elf_source *source, const char *name,
				const char *directories)
{
	char *copy = xstrdup(directories ? directories : ""), *rest = copy, *directory;

	while (!source->path && (directory = strsep(&rest, ":")))
		if (*directory == '/' || (*directory && !source->root))
			try_path(source, intern_and_free(xasprintf("%s/%s", directory, name)));
	free(copy);
}

/* Fails if the name means different files in different processes, since only one is probed. */
static int find_for_processes(struct elf_source *source, const char *name, const id_list *pids)
{
	struct stat first = { 0 }, other = { 0 };

	vector_for_each(pid, pids) {
		struct elf_source own = { .root = intern_and_free(
						  xasprintf("/proc/%d/root", *pid)) };

		find_mapped(&own, name, (uint32_t)*pid);
		if (!own.path && name[0] == '/')
			try_path(&own, name);
		else if (!strchr(name, '/'))
			find_in_directories(&own, name, LIBRARY_DIRECTORIES);
		if (!own.path || stat(own.path, source->path ? &other : &first))
			continue;
		if (!source->path)
			*source = own;
		else if (first.st_ino != other.st_ino || first.st_dev != other.st_dev)
			return error_usage(
				"the processes run different files called %s: record each "
				"by itself",
				name);
	}
	return 0;
}

/* The linker is asked only for what looks like a library's name, since asking takes a process. */
static void find_for_command(struct elf_source *source, const char *name, const char *program)
{
	if (strchr(name, '/') || (!strstr(name, ".so") && strncmp(name, "lib", 3) != 0))
		return;
	vector_for_each(library, loader_list_libraries(program))
		if (!source->path &&
		    (path_has_name(library->name, name) || path_has_name(library->path, name)))
			try_path(source, library->path);
}

int locate_elf(const char *name, const struct target_options *target, char *const *command,
	       struct elf_source *source)
{
	const char *places[] = { ".", getenv("LD_LIBRARY_PATH"), LIBRARY_DIRECTORIES,
				 getenv("PATH") };
	id_list pids = target_processes(target);
	int err = find_for_processes(source, name, &pids);

	vector_free(&pids);
	if (command)
		find_for_command(source, name, *command);
	if (!source->path && strchr(name, '/'))
		source->path = name;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		find_in_directories(source, name, places[i]);
	if (!err && !source->path)
		return error_usage("no program or library is called %s: give its path", name);
	return err;
}

const char *locate_program(const char *name)
{
	struct elf_source source = { strchr(name, '/') ? intern(name) : NULL };

	find_in_directories(&source, name, getenv("PATH"));
	return source.path;
}

const char *locate_library(const char *name, const char *search_path)
{
	const char *places[] = { getenv("LD_LIBRARY_PATH"), search_path, LIBRARY_DIRECTORIES };
	struct elf_source source = { strchr(name, '/') ? intern(name) : NULL };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		find_in_directories(&source, name, places[i]);
	return source.path;
}
