/* Helpers to read small files and list directories, mostly in /proc and /sys. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

/* The text without its last newline, or NULL with errno set. The caller frees it. */
char *file_read(const char *path_format, ...) PRINTF_LIKE(1);
/* The number that a file starts with, or `otherwise`. */
long file_read_number(const char *path, long otherwise);
/* The number after "NAME:" in /proc/PID/status, or -1. */
long file_read_status(int pid, const char *name);
/* Whether any word of /proc/PID/NAME matches. NULs part the words, as in cmdline and environ. */
bool file_has_word(int pid, const char *name, bool (*matches)(const char *word));
/* Reads another task's memory, up to the first unmapped page. Returns the number of bytes read. */
size_t file_read_memory(unsigned int tid, uint64_t address, void *into, size_t size);
/* For many reads, with pread(). Returns a descriptor, or -1. */
int file_open_memory(unsigned int tid);
/* Returns 0 or a negative errno. */
int file_write_all(int fd, const void *data, size_t size);

/* A budget of descriptors for one cache: `most`, or a quarter of RLIMIT_NOFILE if that is less. */
size_t file_descriptor_budget(size_t most);

typedef void number_visitor(void *context, uint32_t number);
/* Visits up to `limit` numeric entries (pids, tids or descriptors) of a /proc directory. */
void for_each_number_in(const char *directory, uint64_t limit, number_visitor *visit,
			void *context);
