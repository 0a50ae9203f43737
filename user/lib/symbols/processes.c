/* Maintains each process's executable mappings from /proc/PID/maps and sideband records. */
#include "lib/symbols/processes.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

/* A process's samples can still be waiting in a ring this long after it has exited. */
#define KEEP_AFTER_EXIT_NS (2 * NS_PER_SECOND)

static void empty_process(void *value)
{
	struct process *process = value;

	mapping_list_free(&process->mappings);
	jit_map_free(process->jit);
	process->jit = NULL;
	process->jit_runtime = JIT_UNCHECKED;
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

	empty_process(process);
	return process;
}

struct maps_line {
	struct mapping mapping;
	struct file_identity identity;
	const char *path;
	bool is_code;
};

/* A line is "start-end permissions offset major:minor inode path". */
static struct maps_line parse_line(char *text)
{
	struct maps_line line = { 0 };

	line.mapping.start = strtoull(text, &text, 16);
	if (*text != '-')
		return line;
	line.mapping.end = strtoull(text + 1, &text, 16);
	if (strnlen(text, 6) < 6)
		return line;
	line.is_code = text[3] == 'x';
	line.mapping.offset = strtoull(text + 5, &text, 16);
	line.identity.major = (uint32_t)strtoul(text, &text, 16);
	line.identity.minor = (uint32_t)strtoul(text + (*text == ':'), &text, 16);
	line.identity.inode = strtoull(text, &text, 10);
	text += strspn(text, " ");
	line.path = *text ? text : "//anon";
	return line;
}

static uint64_t file_start_of(const struct maps_line *line)
{
	return line->mapping.start - line->mapping.offset;
}

/*
 * Anonymous code that fills a hole in a file's mappings is a copy of that part of the file,
 * made to get huge pages. Returns the neighbour that tells its offset, or NULL. Segments can differ
 * in how far they lie from their offsets.
 */
static const struct maps_line *find_original(const struct maps_line *before,
					     const struct maps_line *line,
					     const struct maps_line *after)
{
	if (line->identity.inode || !before->identity.inode ||
	    memcmp(&before->identity, &after->identity, sizeof(after->identity)) != 0 ||
	    before->mapping.end != line->mapping.start)
		return NULL;
	/* Where pages can be large, as on arm64, a gap follows the code. */
	if (before->is_code)
		return before;
	if (line->mapping.end != after->mapping.start)
		return NULL;
	if (file_start_of(before) == file_start_of(after))
		return before;
	return after->is_code ? after : NULL;
}

/* `lines` are the one to add and its two neighbours. */
static void add_middle_line(struct processes *processes, struct process *process,
			    const struct maps_line lines[3])
{
	const struct maps_line *original = find_original(&lines[0], &lines[1], &lines[2]);
	const struct maps_line *file = original ?: &lines[1];
	struct mapping mapping = lines[1].mapping;

	mapping.is_copy = original != NULL;
	mapping.offset = mapping.start - file_start_of(file);
	mapping.image = images_get(&processes->images, &file->identity, file->path);
	mapping_list_add(&process->mappings, mapping);
}

static void scan_one(void *processes, uint32_t pid)
{
	char *text = file_read("/proc/%u/maps", pid), *rest = text;
	struct process *process = text && *text ? get_emptied_process(processes, pid) : NULL;
	struct maps_line lines[3] = { 0 };

	while (process && (rest || lines[2].path)) {
		lines[0] = lines[1];
		lines[1] = lines[2];
		lines[2] = rest ? parse_line(strsep(&rest, "\n")) : (struct maps_line){ 0 };
		if (lines[1].is_code)
			add_middle_line(processes, process, lines);
	}
	if (process)
		process->is_complete = true;
	free(text);
}

void processes_scan(struct processes *processes, uint32_t pid)
{
	if (pid)
		scan_one(processes, pid);
	else
		for_each_number_in("/proc", UINT64_MAX, scan_one, processes);
}

struct process *processes_scan_once(struct processes *processes, uint32_t pid, uint64_t now)
{
	struct process *process;

	processes_sweep(processes, now);
	scan_one(processes, pid);
	process = processes_find(processes, pid);
	/* No EXIT record will come, so make processes_sweep() check whether it still exists. */
	if (process)
		process->exit_seen_at = 1;
	return process;
}

static bool is_complete(const struct processes *processes, uint32_t pid)
{
	const struct process *process = processes_find(processes, pid);

	return process && process->is_complete;
}

/* A child that has not called exec has what its parent had mapped, under its own later mappings. */
static void inherit_mappings(struct process *child, const struct process *parent)
{
	struct process own = *child;

	memset(&child->mappings, 0, sizeof(child->mappings));
	vector_for_each(mapping, &parent->mappings)
		mapping_list_add(&child->mappings, *mapping);
	vector_for_each(mapping, &own.mappings)
		mapping_list_add(&child->mappings, *mapping);
	mapping_list_free(&own.mappings);
	child->is_complete = true;
}

void processes_complete(struct processes *processes, uint32_t pid)
{
	struct process *child;
	const struct process *parent;

	if (!is_complete(processes, pid))
		scan_one(processes, pid);
	child = processes_find(processes, pid);
	if (!child || child->is_complete || !child->parent_pid)
		return;
	if (!is_complete(processes, child->parent_pid))
		scan_one(processes, child->parent_pid);
	parent = processes_find(processes, child->parent_pid);
	if (parent && parent->is_complete && parent->started_at < child->started_at)
		inherit_mappings(child, parent);
}

void processes_rescan(struct processes *processes)
{
	/* FORK records may have been lost, so any process may descend from a followed one. */
	table_for_each(struct process, process, &processes->by_pid)
		processes->follows_all |= process->is_followed;
	table_clear(&processes->by_pid, empty_process);
	processes_scan(processes, 0);
}

/*
 * PERF_RECORD_MISC_MMAP_BUILD_ID is ignored. From Linux 5.12, perf_event_mmap_output() can leave it
 * set after serving a session that asked for build ids, but it still gives us the inode.
 */
static void apply_mmap(struct processes *processes, const struct perf_mmap2 *record)
{
	struct file_identity identity = { record->major, record->minor, record->inode,
					  record->generation };
	struct mapping mapping = { record->start, record->start + record->size, record->offset,
				   images_get(&processes->images, &identity, record->path) };
	struct process *process = get_process(processes, record->pid);

	if (processes->follows_all || process->is_followed)
		images_keep_open(&processes->images, record->pid, &mapping,
				 perf_sample_id_of(&record->header)->time);
	mapping_list_add(&process->mappings, mapping);
}

static void apply_exec(struct processes *processes, uint32_t pid, uint64_t time)
{
	struct process *process = get_emptied_process(processes, pid);

	process->started_at = time;
	process->is_complete = true;
}

void processes_follow(struct processes *processes, uint32_t pid)
{
	get_process(processes, pid)->is_followed = true;
}

static void apply_fork(struct processes *processes, const struct perf_task *record)
{
	const struct process *parent = processes_find(processes, record->parent_pid);
	struct process *child = get_emptied_process(processes, record->pid);

	child->exit_seen_at = 0;
	child->started_at = record->time;
	child->is_complete = parent && parent->is_complete;
	child->parent_pid = record->parent_pid;
	child->is_followed = parent && parent->is_followed;
	for (size_t i = 0; parent && i < parent->mappings.count; i++) {
		struct mapping mapping = parent->mappings.items[i];

		mapping.is_synthesized = false;
		mapping_list_add(&child->mappings, mapping);
	}
}

void processes_apply(struct processes *processes, const struct perf_event_header *record)
{
	const struct perf_task *task = (const void *)record;

	/* All these records start with a pid, which is 0 or -1 outside our PID namespace. */
	if ((int32_t)task->pid <= 0)
		return;
	if (record->type == PERF_RECORD_MMAP2)
		apply_mmap(processes, (const void *)record);
	else if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
		apply_exec(processes, task->pid, perf_sample_id_of(record)->time);
	else if (record->type == PERF_RECORD_FORK && task->pid != task->parent_pid)
		apply_fork(processes, task);
	else if (record->type == PERF_RECORD_EXIT)
		get_process(processes, task->pid)->exit_seen_at = task->time;
}

/* munmap() sends no sideband record, so only /proc shows that a plugin has been unloaded. */
static void forget_if_unmapped(struct process *process, const struct image *image)
{
	struct mapping_list rest = { 0 };
	bool has_it = false;
	char *maps, inode[32];

	vector_for_each(mapping, &process->mappings)
		has_it |= mapping->image == image;
	maps = has_it ? file_read("/proc/%u/maps", process->pid) : NULL;
	snprintf(inode, sizeof(inode), " %" PRIu64 " ", image->inode);
	if (maps && *maps && !strstr(maps, inode)) {
		vector_for_each(mapping, &process->mappings)
			if (mapping->image != image)
				mapping_list_add(&rest, *mapping);
		mapping_list_free(&process->mappings);
		process->mappings = rest;
	}
	free(maps);
}

/* An image waits for one more sweep, since samples from before its deletion may be in a ring. */
static void forget_unmapped_deleted_files(struct processes *processes)
{
	table_for_each(struct image, image, &processes->images.all) {
		if (image->is_deleted && image->mappings)
			table_for_each(struct process, process, &processes->by_pid)
				forget_if_unmapped(process, image);
		image->is_deleted = image_is_held_after_deletion(image);
	}
}

void processes_sweep(struct processes *processes, uint64_t now)
{
	table_for_each(struct process, process, &processes->by_pid) {
		if (!process->exit_seen_at || process->exit_seen_at + KEEP_AFTER_EXIT_NS > now)
			continue;
		process->exit_seen_at = now;
		if (kill((pid_t)process->pid, 0) && errno == ESRCH) {
			empty_process(process);
			table_remove(&processes->by_pid, process);
		}
	}
	forget_unmapped_deleted_files(processes);
	images_sweep(&processes->images);
	images_trim_rules(&processes->images, now);
}

void processes_free(struct processes *processes)
{
	table_clear(&processes->by_pid, empty_process);
	images_free(&processes->images);
}

struct mapping *process_mapping_at(const struct process *process, uint64_t address)
{
	return process ? mapping_list_find(&process->mappings, address) : NULL;
}

void processes_read_files(struct processes *processes, uint32_t pid)
{
	const struct process *process = processes_find(processes, pid);

	if (process)
		vector_for_each(mapping, &process->mappings)
			mapping_read_file(process->pid, mapping);
}

struct elf_file *process_file_at(const struct process *process, uint64_t address,
				 uint64_t *file_address)
{
	const struct mapping *mapping = process_mapping_at(process, address);
	struct image *image = mapping ? mapping->image : NULL;

	if (!image)
		return NULL;
	mapping_read_file(process->pid, mapping);
	if (!image->file ||
	    !elf_file_address_of(image->file, address - mapping->start + mapping->offset,
				 file_address))
		return NULL;
	return image->file;
}

struct jit_map *process_jit_map(struct process *process)
{
	if (!process->jit)
		process->jit = jit_map_new(process->pid, process->started_at,
					   jit_runtime_of(process) >= JIT_JVM);
	return process->jit;
}

struct frame process_frame_at(struct process *process, uint64_t address)
{
	const struct mapping *mapping = process_mapping_at(process, address);
	struct frame frame = { .address = address, .kind = CODE_USER };
	const struct symbol *symbol;

	if (!mapping)
		return frame;
	frame.object = mapping->image->path;
	frame.code_address = address - mapping->start + mapping->offset;
	frame.elf = process_file_at(process, address, &frame.code_address);
	symbol = frame.elf ? symtab_find(&frame.elf->functions, frame.code_address) : NULL;
	if (symbol) {
		frame.function = symtab_name(&frame.elf->functions, symbol);
		frame.function_start = address - (frame.code_address - symbol->start);
		frame.function_size = symbol->size;
	} else if (frame.elf) {
		symbol = elf_file_unwind_range(frame.elf, frame.code_address);
		frame.unnamed_start = symbol ? symbol->start : 0;
	} else if (image_is_anonymous(mapping->image)) {
		frame.code_address = address;
		frame.jit = process_jit_map(process);
		frame.function = jit_map_find(frame.jit, address);
	}
	return frame;
}
