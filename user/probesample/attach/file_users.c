/* Compares each mapping of a watched process with the probed file, by inode and by name. */
#include "probesample/attach/file_users.h"

#include <string.h>

#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "lib/symbols/processes.h"
#include "probesample/record_options.h"

#define MOST_NAMESAKES 4
#define RING_SIZE (128UL << 10)

/* libz.so.1.2.13 and libz.so.1.3 are one library. */
static size_t stem_length(const char *name)
{
	const char *suffix = strstr(name, ".so");

	return suffix ? (size_t)(suffix - name) : strcspn(name, " ");
}

static bool is_namesake(const struct file_users *users, const char *path)
{
	const char *name = basename(path);

	return stem_length(name) == stem_length(users->name) &&
	       !strncmp(name, users->name, stem_length(name));
}

static void take_mapping(struct file_users *users, uint32_t pid, uint64_t inode, const char *path)
{
	const struct sites *sites = users->probes->sites;
	bool is_new = false;

	users->probes->has_greenlets |= text_starts_with(basename(path), "_greenlet.");
	/* An overlay gives a file a device of its own, and may set the top bits of its inode. */
	if ((uint32_t)inode == (uint32_t)sites->files.items[0]->status.st_ino)
		users->may_be_mapped = true;
	else if (users->watched && inode && is_namesake(users, path) &&
		 table_count(&users->namesakes) < MOST_NAMESAKES)
		table_get(&users->namesakes, &inode, sizeof(inode), 0, &is_new);
	if (is_new)
		note_warn("other_file",
			  "process %u runs %s, another file than the one that was probed as %s, so "
			  "its calls there are not counted: give that file to -x",
			  pid, path, sites->path);
}

static bool has_learnt_all(const struct file_users *users)
{
	return users->may_be_mapped &&
	       (users->probes->has_greenlets || !record_options->at_return) &&
	       (!users->watched || table_count(&users->namesakes) == MOST_NAMESAKES);
}

static void scan(void *context, uint32_t id)
{
	struct file_users *users = context;
	struct processes processes = { 0 };
	const struct process *process;

	if (has_learnt_all(users))
		return;
	processes_scan(&processes, id);
	process = processes_find(&processes, id);
	users->may_be_mapped |= users->watched && !process;
	for (size_t i = 0; process && i < process->mappings.count; i++)
		take_mapping(users, id, process->mappings.items[i].image->inode,
			     process->mappings.items[i].image->path);
	processes_free(&processes);
}

void file_users_open(struct file_users *users, struct probes *probes,
		     const struct process_probes *watched)
{
	const struct elf_file *file = probes->sites->files.items[0];
	char *real = realpath(file->path_in_root ?: file->path, NULL);
	struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY,
					.mmap = true, .mmap2 = true };

	*users = (struct file_users){ probes, watched,
				      .name = intern(basename(real ?: file->path_in_root ?: file->path)) };
	free(real);
	users->may_be_mapped = watched && watched->copier;
	if (rings_add(&users->rings, attr, RING_SIZE, "track code mappings")) {
		log_verbose("%s", error_message());
		users->may_be_mapped = true;
	}
	if (!watched) {
		for_each_number_in("/proc", UINT64_MAX, scan, users);
		return;
	}
	table_for_each(struct probed_process, process, &watched->by_pid)
		scan(users, process->tid ?: process->pid);
}

static int take_record(void *context, const struct ring *ring,
		       const struct perf_event_header *record)
{
	const struct perf_mmap2 *mapping = (const void *)record;
	struct file_users *users = context;

	(void)ring;
	if (record->type == PERF_RECORD_LOST)
		users->may_be_mapped = true;
	else if (record->type == PERF_RECORD_MMAP2 &&
		 (!users->watched || process_probes_find(users->watched, mapping->pid)))
		take_mapping(users, mapping->pid, mapping->inode, mapping->path);
	return 0;
}

void file_users_add(struct file_users *users, uint32_t pid)
{
	scan(users, pid);
}

void file_users_poll(struct file_users *users)
{
	if (!users->probes)
		return;
	rings_drain(&users->rings, take_record, users);
	if (has_learnt_all(users))
		rings_close(&users->rings);
	users->probes->is_file_unmapped = !users->may_be_mapped && !users->probes->late_processes;
}

void file_users_close(struct file_users *users)
{
	rings_close(&users->rings);
	table_clear(&users->namesakes, NULL);
}
