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
	/*
	 * Optional, in bytes. The first record that would exceed it sets `is_full`, and records are
	 * dropped until the caller clears that.
	 */
	uint64_t size_limit;
	bool is_full;
	/* A write has failed, so further records are dropped. */
	bool has_failed;
	/* Optional. Called with each record that is not dropped. */
	void (*tap)(void *context, const struct perf_event_header *record);
	void *tap_context;
};

/* Fails if `path` is not a regular file, or if it or PATH.old must not be overwritten. */
int perf_file_check_path(const char *path);
/*
 * Creates the file with mode 0600; an existing one becomes PATH.old. If `registers`, a
 * sample_regs_user mask, is not 0, samples also have REGS_USER and STACK_USER.
 */
int perf_file_create(struct perf_file *file, const char *path, uint64_t registers,
		     bool in_user_code);

/* Build a record with begin, put and end. It must stay below 64 KiB. */
void perf_file_begin(struct perf_file *file, uint32_t type, uint16_t misc);
void perf_file_put(struct perf_file *file, const void *data, size_t size);
/*
 * Pads the record. `origin` is its sample_id trailer, which every kernel record type needs except
 * PERF_RECORD_SAMPLE; otherwise pass NULL.
 */
int perf_file_end(struct perf_file *file, const struct perf_sample_id *origin);

/* Puts the fields of a struct that follow its header. */
#define perf_file_put_body(file, record)                                                           \
	perf_file_put(file, &(record)->header + 1, sizeof(*(record)) - sizeof((record)->header))
/* Puts a string, truncated to 16 KiB, and a NUL. */
void perf_file_put_text(struct perf_file *file, const char *text);

int perf_file_flush(struct perf_file *file);
int perf_file_close(struct perf_file *file);
