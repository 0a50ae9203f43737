/* Appends records to a perf.data file that is valid after every flush. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "probesample/recording/format.h"

struct perf_file {
	const char *path;
	int fd;
	struct perf_file_header header;
	char *buffer;
	/* How much is buffered, and where the record under construction starts. */
	size_t used, record_at;
	/* Set by the owner, or 0. From the first record that would pass it, all are dropped. */
	uint64_t size_limit;
	bool is_full;
	/* Nothing more is written. */
	bool has_failed;
	/* Optional. Sees each record that is kept. */
	void (*tap)(void *context, const struct perf_event_header *record);
	void *tap_context;
};

/* Fails if creating it would replace what it must not. */
int perf_file_check_path(const char *path);
/* Mode 0600. An existing file becomes PATH.old. With `registers`, samples end in a user stack. */
int perf_file_create(struct perf_file *file, const char *path, uint64_t registers,
		     bool in_user_code);

/* A record is built by these three, and must stay below 64 KiB. */
void perf_file_begin(struct perf_file *file, uint32_t type, uint16_t misc);
void perf_file_put(struct perf_file *file, const void *data, size_t size);
/* Pads it. The kernel's record types, but for samples, need an origin. */
int perf_file_end(struct perf_file *file, const struct perf_origin *origin);

/* Puts the fields of a struct that follow its header. */
#define perf_file_put_body(file, record)                                                           \
	perf_file_put(file, &(record)->header + 1, sizeof(*(record)) - sizeof((record)->header))
/* With its NUL. Cut at 16 KiB. */
void perf_file_put_text(struct perf_file *file, const char *text);

int perf_file_flush(struct perf_file *file);
int perf_file_close(struct perf_file *file);
