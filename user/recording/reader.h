/* Reads a recording as a stream. It trusts nothing in the file, and needs nothing outside it. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/table.h"
#include "base/vector.h"
#include "recording/recording.h"

struct recorded_function {
	enum code_kind kind;
	/* NULL if unknown. */
	char *name, *object;
};

struct recorded_stack {
	uint32_t *functions;
	uint32_t count;
	bool is_cut_short;
};

struct reader {
	struct recording_description description;
	/* The latest so far. */
	struct recording_counts counts;
	VECTOR(struct recorded_site) sites;
	/* From struct enumerator_key to a name. */
	struct table enumerators;
	VECTOR(struct recorded_function) functions;
	VECTOR(struct recorded_stack) stacks;
	/* Set at the end, if that came early: why, as a clause. */
	char *damage;

	const char *path;
	FILE *file;
	uint64_t position;
	json_t *description_json;
	struct table texts;
	uint64_t *record;
	uint64_t values[RECORDING_MAX_VALUES];
};

/* The reader must be closed whatever this returns. */
int reader_open(struct reader *reader, const char *path);
/* False at the end of what is intact. The sample is valid until the next call. */
bool reader_next(struct reader *reader, struct sample *sample, uint32_t *stack);
void reader_close(struct reader *reader);
