/* Buffers records, and keeps the perf.data header in step with what has been written. */
#include "probesample/recording/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/cpus.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"

/* The buffer's pages stay resident once they are used, so a burst should not reach many. */
#define FLUSH_AT ((size_t)32 * 1024)
#define BUFFER_SIZE ((size_t)512 * 1024)
#define LONGEST_TEXT ((size_t)16 * 1024)

/* A fixed attr size, independent of the build's headers and old enough for any perf in use. */
struct file_attr {
	char attr[PERF_ATTR_SIZE_VER5];
	struct perf_file_section ids;
};

int perf_file_check_path(const char *path)
{
	struct stat status;
	char *old;
	int err;

	if (lstat(path, &status))
		return 0;
	if (!S_ISREG(status.st_mode))
		return error_usage("%s exists and is not a regular file", path);
	old = xasprintf("%s.old", path);
	err = path_check_output(path) ?: path_check_output(old);
	free(old);
	return err;
}

static int keep_old(const char *path)
{
	char *old = xasprintf("%s.old", path);
	int err = perf_file_check_path(path);

	if (!err && rename(path, old) && errno != ENOENT)
		err = error_system(errno, "cannot rename %s to %s", path, old);
	free(old);
	return err;
}

static void put_headers(struct perf_file *file, uint64_t registers, bool in_user_code)
{
	/*
	 * Pose as a breakpoint event. For a BPF output event, perf script adds a hex dump to each
	 * sample (perf_sample__fprintf_bpf_output()), which viewers reject.
	 */
	struct perf_event_attr attr = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = PERF_ATTR_SIZE_VER5,
		.bp_type = HW_BREAKPOINT_X,
		.sample_period = 1,
		.sample_type = PERF_FILE_FIELDS,
		/* Otherwise perf's report__warn_kptr_restrict() warns of the missing kernel map. */
		.exclude_kernel = in_user_code,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
	struct file_attr entry = { 0 };

	if (registers) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.sample_regs_user = registers;
		attr.exclude_callchain_user = true;
	}
	memcpy(entry.attr, &attr, sizeof(entry.attr));
	file->header = (struct perf_file_header){
		.magic = PERF_FILE_MAGIC,
		.size = sizeof(file->header),
		.attr_size = sizeof(entry),
		.attrs = { sizeof(file->header), sizeof(entry) },
		.data = { sizeof(file->header) + sizeof(entry), 0 },
	};
	perf_file_put(file, &file->header, sizeof(file->header));
	perf_file_put(file, &entry, sizeof(entry));
}

int perf_file_create(struct perf_file *file, const char *path, uint64_t registers,
		     bool in_user_code)
{
	int err = keep_old(path), fd;

	if (err)
		return err;
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_system(errno, "cannot create %s", path);
	path_give_to_sudo_caller(fd);
	file->path = path;
	file->fd = fd;
	file->buffer = xcalloc(1, BUFFER_SIZE);
	put_headers(file, registers, in_user_code);
	err = file_write_all(fd, file->buffer, file->used);
	file->used = 0;
	file->has_failed = err != 0;
	return err ? error_system(err, "cannot write to %s", path) : 0;
}

void perf_file_put(struct perf_file *file, const void *data, size_t size)
{
	if (size)
		memcpy(file->buffer + file->used, data, size);
	file->used += size;
}

void perf_file_put_text(struct perf_file *file, const char *text)
{
	perf_file_put(file, text, strnlen(text, LONGEST_TEXT));
	perf_file_put(file, "", 1);
}

void perf_file_begin(struct perf_file *file, uint32_t type, uint16_t misc)
{
	file->record_at = file->used;
	perf_file_put(file, &(struct perf_event_header){ type, misc, 0 },
		      sizeof(struct perf_event_header));
}

static uint64_t written_size(const struct perf_file *file)
{
	return file->header.data.offset + file->header.data.size;
}

int perf_file_end(struct perf_file *file, const struct perf_sample_id *origin)
{
	struct perf_event_header *header = (void *)(file->buffer + file->record_at);
	const uint64_t zeros = 0;

	perf_file_put(file, &zeros, -file->used % 8);
	while (header->type == PERF_RECORD_OWN &&
	       file->used - file->record_at < SMALLEST_OWN_RECORD)
		perf_file_put(file, &zeros, sizeof(zeros));
	if (origin)
		perf_file_put(file, origin, sizeof(*origin));
	header->size = (uint16_t)(file->used - file->record_at);
	file->is_full |= file->size_limit &&
			 written_size(file) + file->used + sizeof(struct perf_file_trailer) >
				 file->size_limit;
	if (file->is_full || file->has_failed)
		file->used = file->record_at;
	else if (file->tap)
		file->tap(file->tap_context, header);
	return file->used < FLUSH_AT ? 0 : perf_file_flush(file);
}

/* After a failed write: keeps the whole records that reached the file, and returns their size. */
static size_t drop_torn_record(const struct perf_file *file)
{
	size_t reached = (size_t)lseek(file->fd, 0, SEEK_CUR) - written_size(file), whole = 0;

	while (whole < file->used) {
		const struct perf_event_header *header = (const void *)(file->buffer + whole);

		if (whole + header->size > reached)
			break;
		whole += header->size;
	}
	return ftruncate(file->fd, (off_t)(written_size(file) + whole)) ? 0 : whole;
}

/* Writes the header after the data, so that it never claims more than the file holds. */
int perf_file_flush(struct perf_file *file)
{
	int err;

	if (!file->used)
		return 0;
	err = file_write_all(file->fd, file->buffer, file->used);
	file->header.data.size += err ? drop_torn_record(file) : file->used;
	file->used = 0;
	if (pwrite(file->fd, &file->header, sizeof(file->header), 0) < 0 && !err)
		err = errno;
	file->has_failed = err != 0;
	return err ? error_system(err, "%s is cut short, but can be read: cannot write more to it",
				  file->path)
		   : 0;
}

/*
 * Appends the NRCPUS feature section, and only then sets its bit in the header. If either write
 * fails, the section is removed: the file is valid without it.
 */
static void add_trailer(struct perf_file *file)
{
	struct perf_file_trailer trailer = {
		{ written_size(file) + sizeof(trailer.section),
		  sizeof(trailer) - sizeof(trailer.section) },
	};
	struct cpu_set possible, online;

	cpu_set_read(&possible, "possible");
	cpu_set_read(&online, "online");
	cpu_set_for_each(cpu, &possible)
		trailer.possible_cpus = cpu + 1;
	trailer.online_cpus = cpu_set_count(&online);
	file->header.features[0] = 1U << PERF_FEATURE_NRCPUS;
	if ((file_write_all(file->fd, &trailer, sizeof(trailer)) ||
	     pwrite(file->fd, &file->header, sizeof(file->header), 0) < 0) &&
	    ftruncate(file->fd, (off_t)written_size(file)))
		log_verbose("cannot add the feature section to %s: %s", file->path,
			    strerror(errno));
}

int perf_file_close(struct perf_file *file)
{
	int err;

	if (!file->buffer)
		return 0;
	err = perf_file_flush(file);
	if (!file->has_failed)
		add_trailer(file);
	if (close(file->fd) && !err)
		err = error_system(errno, "cannot write to %s", file->path);
	free(file->buffer);
	file->buffer = NULL;
	return err;
}
