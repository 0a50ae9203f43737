/*
 * Reads a recording, and needs nothing outside the file.
 * Opening makes a first pass for the definitions, because source lines come at the end.
 * reader_next() then makes a second pass for the samples.
 */
#pragma once

#include <stdio.h>

#include "probesample/recording/contents.h"

struct reader {
	struct contents contents;
	/* Why the recording ends early, as a clause for a message; NULL if it is complete. */
	char *damage;

	const char *path;
	FILE *file;
	/* File offsets of the current record, the first record, and the end of the intact data. */
	uint64_t position, start, end;
	struct perf_event_header *record;
};

/* Call reader_close() even if opening fails. */
int reader_open(struct reader *reader, const char *path);
/* Takes ownership of `file`. */
int reader_open_file(struct reader *reader, FILE *file, const char *name);
/* The sample's stack, or NULL at the end. The sample is valid until the next call. */
const struct recorded_stack *reader_next(struct reader *reader, struct sample *sample);
void reader_close(struct reader *reader);
