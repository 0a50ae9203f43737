/* Reads whole files, /proc/PID/status fields and /proc/PID/mem. */
#include "lib/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/alloc.h"

static char *read_stream(FILE *file)
{
	size_t capacity = 0;
	char *text = NULL;
	ssize_t length = getdelim(&text, &capacity, '\0', file);

	if (length < 0) {
		free(text);
		return ferror(file) ? NULL : xstrdup("");
	}
	if (length && text[length - 1] == '\n')
		text[length - 1] = '\0';
	return text;
}

char *file_read(const char *path_format, ...)
{
	char *path, *text = NULL;
	va_list arguments;
	FILE *file;
	int errnum;

	va_start(arguments, path_format);
	path = xvasprintf(path_format, arguments);
	va_end(arguments);
	file = fopen(path, "re");
	if (file)
		text = read_stream(file);
	errnum = errno;
	if (file)
		fclose(file);
	free(path);
	errno = errnum;
	return text;
}

long file_read_number(const char *path, long otherwise)
{
	char *text = file_read("%s", path), *end;
	long value;

	if (!text)
		return otherwise;
	value = strtol(text, &end, 10);
	if (end == text)
		value = otherwise;
	free(text);
	return value;
}

long file_read_status(int pid, const char *name)
{
	char *text = file_read("/proc/%d/status", pid), *label = xasprintf("\n%s:", name);
	const char *line = text ? strstr(text, label) : NULL;
	long value = line ? strtol(line + strlen(label), NULL, 10) : -1;

	free(label);
	free(text);
	return value;
}

bool file_has_word(int pid, const char *name, bool (*matches)(const char *word))
{
	char *path = xasprintf("/proc/%d/%s", pid, name), *word = NULL;
	FILE *file = fopen(path, "re");
	bool has_word = false;
	size_t size = 0;

	while (file && !has_word && getdelim(&word, &size, '\0', file) > 0)
		has_word = matches(word);
	if (file)
		fclose(file);
	free(word);
	free(path);
	return has_word;
}

/* Uses /proc/PID/mem, because process_vm_readv() needs CONFIG_CROSS_MEMORY_ATTACH. */
int file_open_memory(unsigned int tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/mem", tid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

size_t file_read_memory(unsigned int tid, uint64_t address, void *into, size_t size)
{
	int fd = file_open_memory(tid);
	ssize_t got;

	if (fd < 0)
		return 0;
	got = pread(fd, into, size, (off_t)address);
	close(fd);
	return got > 0 ? (size_t)got : 0;
}

int file_write_all(int fd, const void *data, size_t size)
{
	const char *next = data;

	while (size) {
		ssize_t written = write(fd, next, size);

		if (written < 0 && errno == EINTR)
			continue;
		if (written < 0)
			return -errno;
		next += written;
		size -= (size_t)written;
	}
	return 0;
}

size_t file_descriptor_budget(size_t most)
{
	struct rlimit files;

	return !getrlimit(RLIMIT_NOFILE, &files) && files.rlim_cur / 4 < most ? files.rlim_cur / 4
									      : most;
}

void for_each_number_in(const char *directory, uint64_t limit, number_visitor *visit, void *context)
{
	DIR *listing = opendir(directory);
	const struct dirent *entry;

	while (listing && limit && (entry = readdir(listing))) {
		if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9') {
			visit(context, (uint32_t)strtoul(entry->d_name, NULL, 10));
			limit--;
		}
	}
	if (listing)
		closedir(listing);
}
