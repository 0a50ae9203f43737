#include "symbols/processes.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define DELETED " (deleted)"
/* Samples of a process can wait this long in their ring after it has gone. */
#define KEEP_AFTER_EXIT_NS (2 * NS_PER_SECOND)
/* Files that nobody maps stay parsed up to this number, for programs that run again and again. */
#define MAX_IDLE_IMAGES 64

struct file_identity {
	uint32_t major, minor;
	uint64_t inode, generation;
};

static struct image *get_image(struct processes *processes, const struct file_identity *identity,
			       const char *path)
{
	size_t length = strlen(path), suffix = strlen(DELETED);
	struct image *image;
	bool is_new;
	char *key;

	if (length > suffix && !strcmp(path + length - suffix, DELETED))
		length -= suffix;
	key = xasprintf("%u:%u %" PRIu64 " %" PRIu64 " %.*s", identity->major, identity->minor,
			identity->inode, identity->generation, (int)length, path);
	image = table_get(&processes->images, key, strlen(key), sizeof(*image), &is_new);
	free(key);
	if (is_new)
		*image = (struct image){ .path = xstrndup(path, length), .inode = identity->inode };
	return image;
}

static void release_image(void *value)
{
	struct image *image = value;

	elf_file_free(image->file);
	free(image->path);
}

static void clear_mappings(void *value)
{
	struct process *process = value;

	vector_for_each(mapping, &process->mappings)
		mapping->image->mappings--;
	vector_free(&process->mappings);
}

static void push_mapping(struct process *process, struct mapping mapping)
{
	mapping.image->mappings++;
	*vector_push(&process->mappings) = mapping;
}

/* Unmapping sends no record: a new mapping is what shows that the old ones under it are gone. */
static void add_mapping(struct process *process, struct mapping added)
{
	struct process old = *process;

	if (!old.mappings.count || old.mappings.items[old.mappings.count - 1].end <= added.start) {
		push_mapping(process, added);
		return;
	}
	memset(&process->mappings, 0, sizeof(process->mappings));
	vector_for_each(mapping, &old.mappings) {
		struct mapping below = *mapping;

		if (below.end > added.start)
			below.end = added.start;
		if (below.start < below.end)
			push_mapping(process, below);
	}
	push_mapping(process, added);
	vector_for_each(mapping, &old.mappings) {
		struct mapping above = *mapping;

		if (above.start < added.end) {
			above.offset += added.end - above.start;
			above.start = added.end;
		}
		if (above.start < above.end)
			push_mapping(process, above);
	}
	clear_mappings(&old);
}

struct process *processes_find(const struct processes *processes, uint32_t pid)
{
	return table_find(&processes->by_pid, &pid, sizeof(pid));
}

static struct process *get_process(struct processes *processes, uint32_t pid)
{
	struct process *process =
		table_get(&processes->by_pid, &pid, sizeof(pid), sizeof(*process), NULL);

	process->pid = pid;
	return process;
}

static struct process *get_emptied_process(struct processes *processes, uint32_t pid)
{
	struct process *process = get_process(processes, pid);

	clear_mappings(process);
	return process;
}

/* A line is "start-end permissions offset major:minor inode path". */
static void scan_line(struct processes *processes, struct process *process, char *line)
{
	struct file_identity identity = { 0 };
	struct mapping mapping = { 0 };

	mapping.start = strtoull(line, &line, 16);
	if (*line != '-')
		return;
	mapping.end = strtoull(line + 1, &line, 16);
	if (strnlen(line, 6) < 6 || line[3] != 'x')
		return;
	mapping.offset = strtoull(line + 5, &line, 16);
	identity.major = (uint32_t)strtoul(line, &line, 16);
	identity.minor = (uint32_t)strtoul(line + (*line == ':'), &line, 16);
	identity.inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	mapping.image = get_image(processes, &identity, *line ? line : "//anon");
	add_mapping(process, mapping);
}

static void scan_one(struct processes *processes, uint32_t pid)
{
	char *text = file_read("/proc/%u/maps", pid), *rest = text, *line;

	if (text && *text) {
		struct process *process = get_emptied_process(processes, pid);

		while ((line = strsep(&rest, "\n")))
			scan_line(processes, process, line);
	}
	free(text);
}

void processes_scan(struct processes *processes, uint32_t pid)
{
	const struct dirent *entry;
	DIR *proc;

	if (pid) {
		scan_one(processes, pid);
		return;
	}
	proc = opendir("/proc");
	while (proc && (entry = readdir(proc)))
		if ((pid = (uint32_t)strtoul(entry->d_name, NULL, 10)))
			scan_one(processes, pid);
	if (proc)
		closedir(proc);
}

static void apply_mmap(struct processes *processes, const struct perf_mmap2 *record)
{
	struct file_identity identity = { record->major, record->minor, record->inode,
					  record->generation };
	struct image *image = get_image(processes, &identity, record->path);

	/* Another perf session that asks for build ids can cause them to replace our inodes. */
	if (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		image->inode = 0;
	add_mapping(get_process(processes, record->pid),
		    (struct mapping){ record->start, record->start + record->size, record->offset,
				      image, false });
}

static void apply_fork(struct processes *processes, const struct perf_task *record)
{
	const struct process *parent = processes_find(processes, record->parent_pid);
	struct process *child = get_emptied_process(processes, record->pid);

	child->exit_seen_at = 0;
	for (size_t i = 0; parent && i < parent->mappings.count; i++) {
		struct mapping mapping = parent->mappings.items[i];

		mapping.is_announced = false;
		push_mapping(child, mapping);
	}
}

void processes_apply(struct processes *processes, const struct perf_event_header *record)
{
	const struct perf_task *task = (const void *)record;

	/* All of these records start with a pid, which is 0 or -1 outside our namespace. */
	if ((int32_t)task->pid <= 0)
		return;
	if (record->type == PERF_RECORD_MMAP2)
		apply_mmap(processes, (const void *)record);
	else if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
		get_emptied_process(processes, task->pid);
	else if (record->type == PERF_RECORD_FORK && task->pid != task->parent_pid)
		apply_fork(processes, task);
	else if (record->type == PERF_RECORD_EXIT)
		get_process(processes, task->pid)->exit_seen_at = task->time;
}

void processes_sweep(struct processes *processes, uint64_t now)
{
	size_t idle = 0;

	table_for_each(struct process, process, &processes->by_pid) {
		if (!process->exit_seen_at || process->exit_seen_at + KEEP_AFTER_EXIT_NS > now)
			continue;
		process->exit_seen_at = now;
		if (kill((pid_t)process->pid, 0) && errno == ESRCH) {
			clear_mappings(process);
			table_remove(&processes->by_pid, process);
		}
	}
	table_for_each(struct image, image, &processes->images) {
		if (!image->mappings && (!image->file || ++idle > MAX_IDLE_IMAGES)) {
			release_image(image);
			table_remove(&processes->images, image);
		}
	}
}

void processes_free(struct processes *processes)
{
	table_clear(&processes->by_pid, clear_mappings);
	table_clear(&processes->images, release_image);
}

struct mapping *process_mapping_at(const struct process *process, uint64_t address)
{
	size_t low = 0, high = process ? process->mappings.count : 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		struct mapping *mapping = &process->mappings.items[middle];

		if (address < mapping->start)
			high = middle;
		else if (address >= mapping->end)
			low = middle + 1;
		else
			return mapping;
	}
	return NULL;
}

/* The path may name another file by now, or something that it would be harmful to open. */
static char *keep_if_same(const struct image *image, char *path, bool is_the_mapping)
{
	struct stat status;

	if (!stat(path, &status) && S_ISREG(status.st_mode) &&
	    (image->inode ? status.st_ino == image->inode : is_the_mapping))
		return path;
	free(path);
	return NULL;
}

/* The first works in a container, the second for a deleted file, the third after exit. */
char *mapping_path(uint32_t pid, const struct mapping *mapping)
{
	const struct image *image = mapping->image;

	if (image->path[0] != '/' || image->path[1] == '/')
		return NULL;
	return keep_if_same(image, xasprintf("/proc/%u/root%s", pid, image->path), false)
		       ?: keep_if_same(image,
				       xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
						 mapping->start, mapping->end),
				       true)
		       ?: keep_if_same(image, xstrdup(image->path), false);
}

static struct elf_file *read_image(uint32_t pid, const struct mapping *mapping)
{
	struct elf_file *file = NULL;
	char *path, *root;

	if (!strcmp(mapping->image->path, "[vdso]"))
		return mapping->start > UINT32_MAX ? elf_file_of_vdso() : NULL;
	path = mapping_path(pid, mapping);
	root = xasprintf("/proc/%u/root", pid);
	if (path)
		file = elf_file_open(&(struct elf_source){ path, access(root, F_OK) ? NULL : root,
							   mapping->image->path });
	/* The process may have exited just now. */
	if (!file && path && text_starts_with(path, "/proc/")) {
		free(path);
		path = keep_if_same(mapping->image, xstrdup(mapping->image->path), false);
		file = path ? elf_file_open(&(struct elf_source){ path }) : NULL;
	}
	free(root);
	free(path);
	return file;
}

static void read_once(const struct process *process, const struct mapping *mapping)
{
	if (!mapping->image->was_tried)
		mapping->image->file = read_image(process->pid, mapping);
	mapping->image->was_tried = true;
}

void processes_read_files(struct processes *processes, uint32_t pid)
{
	const struct process *process = processes_find(processes, pid);

	if (process)
		vector_for_each(mapping, &process->mappings)
			read_once(process, mapping);
}

struct elf_file *process_file_at(const struct process *process, uint64_t address,
				 uint64_t *file_address)
{
	const struct mapping *mapping = process_mapping_at(process, address);
	struct image *image = mapping ? mapping->image : NULL;

	if (!image)
		return NULL;
	read_once(process, mapping);
	if (!image->file ||
	    !elf_file_address_of(image->file, address - mapping->start + mapping->offset,
				 file_address))
		return NULL;
	return image->file;
}

struct frame process_frame_at(const struct process *process, uint64_t address)
{
	const struct mapping *mapping = process_mapping_at(process, address);
	struct frame frame = { .address = address, .kind = CODE_USER };
	uint64_t in_file = 0;
	const struct elf_file *file = process_file_at(process, address, &in_file);
	const struct symbol *symbol = file ? symtab_find(&file->functions, in_file) : NULL;

	frame.object = mapping ? mapping->image->path : NULL;
	if (symbol) {
		frame.function = symtab_name(&file->functions, symbol);
		frame.function_start = address - (in_file - symbol->start);
		frame.function_size = symbol->size;
	}
	return frame;
}
