/* Whole small files, mostly from /proc and /sys. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

/* The text without its last newline, or NULL with errno set. The caller frees it. */
char *file_read(const char *path_format, ...) PRINTF_LIKE(1);
/* The number that a file starts with, or `otherwise`. */
long file_read_number(const char *path, long otherwise);
/* The number after "NAME:" in /proc/PID/status, or -1. */
long file_read_status(int pid, const char *name);
/* Another task's memory, up to the first page that is not mapped. Returns how much was read. */
size_t file_read_memory(unsigned int tid, uint64_t address, void *into, size_t size);
/* Returns 0 or a negative errno. */
int file_write_all(int fd, const void *data, size_t size);

/* How many descriptors one purpose may hold: `most`, or a quarter of those that we may have. */
size_t file_share_of_limit(size_t most);

typedef void number_visitor(void *context, uint32_t number);
/* The entries of a folder in /proc that are numbers, up to `limit` of them. */
void for_each_number_in(const char *folder, uint64_t limit, number_visitor *visit, void *context);
