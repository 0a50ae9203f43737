/*
 * Reads a recording twice: for its definitions, since source lines come at its end, and then for
 * its samples, one at a time. It needs nothing outside the file.
 */
#pragma once

#include <stdio.h>

#include "probesample/recording/contents.h"

struct reader {
	struct contents contents;
	/* If the recording ends early: why, as a clause. */
	char *damage;

	const char *path;
	FILE *file;
	/* Of the current record, of the first, and of the end of what is intact. */
	uint64_t position, start, end;
	struct perf_event_header *record;
};

/* The reader must be closed whatever these return. */
int reader_open(struct reader *reader, const char *path);
/* Takes the file over. */
int reader_open_file(struct reader *reader, FILE *file, const char *name);
/* The sample's stack, or NULL at the end. The sample is valid until the next call. */
const struct recorded_stack *reader_next(struct reader *reader, struct sample *sample);
void reader_close(struct reader *reader);
