/* Reads a perf map file incrementally, as untrusted input, and indexes it by size and address. */
#include "lib/symbols/jit_map.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/base/table.h"
#include "lib/base/vector.h"

/*
 * An entry is in the cells that it touches, at the first level whose cells are no smaller than it.
 */
#define FIRST_CELL_SHIFT 12U
#define SHIFT_PER_LEVEL 4U
#define LEVELS 13U
#define LONGEST_LINE 4096
#define STDIO_BUFFER 4096
/* Limits on the memory and time that one map can cost, whatever its process writes. */
#define MAX_ENTRIES 4000000
#define LARGEST_FILE ((off_t)256 << 20)
/*
 * File timestamps come from the kernel's coarse clock (see current_time()), which lags by a tick.
 */
#define MTIME_SLACK_NS (20 * NS_PER_MS)

struct entry {
	uint64_t start, end;
	const char *name;
	/* A later line replaces an earlier one. */
	size_t order;
};

typedef VECTOR(struct entry) entry_list;

struct jit_map {
	unsigned int extra_references;
	uint32_t serial, pid;
	uint64_t min_mtime;
	/* The uid that may own the file, besides root; -1 if the process had already exited. */
	long owner;
	char *path_in_root;
	FILE *file;
	bool is_snapshot;
	uint64_t snapshot_mtime;
	/* The file's size when a last line without a newline was last parsed. */
	off_t size_at_partial_line;
	uint64_t read_generation;
	/* From a level and a cell to its entries, oldest first. */
	struct table cells, names;
	unsigned int levels;
	size_t entry_count;
};

static uint64_t current_generation = 1;

/* The process's start time in CLOCK_REALTIME, or UINT64_MAX if it has exited. */
static uint64_t start_realtime_of(uint32_t pid)
{
	char *text = file_read("/proc/%u/stat", pid), *field = text ? strrchr(text, ')') : NULL;
	uint64_t date = UINT64_MAX, tick_ns = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
	struct timespec uptime;

	for (int number = 2; field && number < 22; number++)
		field = strchr(field + 1, ' ');
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	if (field)
		date = clock_realtime_of(clock_kernel_ns()) - clock_ns_of(uptime) +
		       strtoull(field, NULL, 10) * tick_ns;
	free(text);
	return date;
}

/* The pid in the process's own namespace, which is the last entry of NSpid. */
static unsigned long own_pid_of(uint32_t pid)
{
	char *text = file_read("/proc/%u/status", pid);
	char *line = text ? strstr(text, "\nNSpid:") : NULL;
	unsigned long own = pid;

	if (line) {
		*strchrnul(line + 1, '\n') = '\0';
		own = strtoul(strrchr(line, '\t') ?: "", NULL, 10);
	}
	free(text);
	return own;
}

struct jit_map *jit_map_new(uint32_t pid, uint64_t started_at, bool is_snapshot)
{
	struct jit_map *map = xcalloc(1, sizeof(*map));
	static uint32_t serial;

	map->serial = ++serial;
	map->pid = pid;
	map->is_snapshot = is_snapshot;
	map->min_mtime = (started_at ? clock_realtime_of(started_at) : start_realtime_of(pid)) -
			 MTIME_SLACK_NS;
	map->owner = file_read_status((int)pid, "Uid");
	map->path_in_root = xasprintf("/proc/%u/root/tmp/perf-%lu.map", pid, own_pid_of(pid));
	return map;
}

/* Anyone can write in /tmp, so check type, age and owner through O_PATH before opening. */
static FILE *open_if_trusted(const struct jit_map *map, const char *path)
{
	int handle = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	FILE *file = NULL;
	char link[32];

	if (handle < 0)
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (!fstat(handle, &status) && S_ISREG(status.st_mode) &&
	    clock_ns_of(status.st_mtim) >= map->min_mtime &&
	    (!status.st_uid || map->owner < 0 || status.st_uid == map->owner))
		file = fopen(link, "re");
	close(handle);
	return file;
}

static unsigned int shift_of(unsigned int level)
{
	return FIRST_CELL_SHIFT + level * SHIFT_PER_LEVEL;
}

/* A line is "start size name", both in hex. */
static void add_line(struct jit_map *map, char *line)
{
	struct entry entry = { strtoull(line, &line, 16) };
	uint64_t size = strtoull(line, &line, 16);
	unsigned int level = 0;

	line[strcspn(line, "\r\n")] = '\0';
	entry.end = entry.start + size;
	if (*line != ' ' || !line[1] || entry.end <= entry.start)
		return;
	entry.name = table_intern(&map->names, line + 1);
	entry.order = map->entry_count++;
	while (level + 1 < LEVELS && (size - 1) >> shift_of(level))
		level++;
	map->levels = level < map->levels ? map->levels : level + 1;
	for (uint64_t cell = entry.start >> shift_of(level);
	     cell <= (entry.end - 1) >> shift_of(level); cell++) {
		const uint64_t key[] = { level, cell };
		entry_list *entries =
			table_get(&map->cells, key, sizeof(key), sizeof(*entries), NULL);

		*vector_push(entries) = entry;
	}
}

/* A runtime that writes through stdio leaves a torn line at the end of each buffer. */
static bool may_be_torn(const struct jit_map *map, off_t size)
{
	return size % STDIO_BUFFER == 0 && (!kill((pid_t)map->pid, 0) || errno != ESRCH);
}

static void read_new_lines(struct jit_map *map)
{
	off_t position = ftello(map->file);
	char line[LONGEST_LINE];

	while (map->entry_count < MAX_ENTRIES && position < LARGEST_FILE &&
	       fgets(line, sizeof(line), map->file)) {
		int last = strchr(line, '\n') ? '\n' : 0;

		for (off_t n = 0; last != '\n' && last != EOF && n < LARGEST_FILE; n++)
			last = getc_unlocked(map->file);
		/* No newline: use the line as it is, and reread it if the runtime extends it. */
		if (last == EOF) {
			off_t size = ftello(map->file);

			if (size != map->size_at_partial_line && !may_be_torn(map, size)) {
				add_line(map, line);
				map->size_at_partial_line = size;
			}
			break;
		}
		add_line(map, line);
		position = ftello(map->file);
	}
	if (map->entry_count >= MAX_ENTRIES || position >= LARGEST_FILE)
		note_add("jit_map",
			 "The perf map of pid %u is read only up to %d lines or %d MB, so code "
			 "that it names "
			 "later has no name, or that of the code which it replaced.",
			 map->pid, MAX_ENTRIES, (int)(LARGEST_FILE >> 20));
	fseeko(map->file, position, SEEK_SET);
}

static void free_entries(void *entries)
{
	vector_free((entry_list *)entries);
}

/* The names stay, since frames point to them. */
static void restart_if_rewritten(struct jit_map *map)
{
	struct stat status;

	if (fstat(fileno(map->file), &status) || clock_ns_of(status.st_mtim) == map->snapshot_mtime)
		return;
	map->snapshot_mtime = clock_ns_of(status.st_mtim);
	table_clear(&map->cells, free_entries);
	map->entry_count = 0;
	map->size_at_partial_line = 0;
	fflush(map->file);
	fseeko(map->file, 0, SEEK_SET);
}

static void refresh(struct jit_map *map)
{
	char outside[48];

	map->read_generation = current_generation;
	snprintf(outside, sizeof(outside), "/tmp/perf-%u.map", map->pid);
	if (!map->file)
		map->file =
			open_if_trusted(map, map->path_in_root) ?: open_if_trusted(map, outside);
	if (map->file && map->is_snapshot)
		restart_if_rewritten(map);
	if (map->file)
		read_new_lines(map);
}

void jit_maps_expire(void)
{
	current_generation++;
}

const char *jit_map_find_with_start(struct jit_map *map, uint64_t address, uint64_t *start)
{
	const struct entry *latest = NULL;

	if (map->read_generation != current_generation)
		refresh(map);
	for (unsigned int level = 0; level < map->levels; level++) {
		const uint64_t key[] = { level, address >> shift_of(level) };
		const entry_list *entries = table_find(&map->cells, key, sizeof(key));

		for (size_t i = entries ? entries->count : 0;
		     i-- && (!latest || entries->items[i].order > latest->order);)
			if (address >= entries->items[i].start && address < entries->items[i].end)
				latest = &entries->items[i];
	}
	if (!latest)
		return NULL;
	*start = latest->start;
	return latest->name;
}

const char *jit_map_find(struct jit_map *map, uint64_t address)
{
	return jit_map_find_with_start(map, address, &(uint64_t){ 0 });
}

bool jit_map_has_names(struct jit_map *map)
{
	if (map && !map->entry_count && map->read_generation != current_generation)
		refresh(map);
	return map && map->entry_count;
}

uint32_t jit_map_serial(const struct jit_map *map)
{
	return map ? map->serial : 0;
}

struct jit_map *jit_map_hold(struct jit_map *map)
{
	map->extra_references++;
	return map;
}

void jit_map_free(struct jit_map *map)
{
	if (!map || map->extra_references--)
		return;
	if (map->file)
		fclose(map->file);
	table_clear(&map->cells, free_entries);
	table_clear(&map->names, NULL);
	free(map->path_in_root);
	free(map);
}
