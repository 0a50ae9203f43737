/* Where reports go, and in which format. */
#pragma once

#include <stdio.h>

#include "lib/output/report.h"

typedef void renderer(const struct report *report, FILE *out);

renderer render_text;
renderer render_json;
/* Folded stacks for flame graph tools: a line for each of `stacks`, with its `weight`. */
renderer render_folded;

/* A plain value as render_text() formats it. The caller frees it. */
char *report_format_value(const struct report *value);
/* Writes one frame name of a folded stack, escaped. */
void put_folded_name(const char *name, FILE *out);

struct output {
	FILE *file;
	const char *name;
	renderer *render;
	bool holds_old_contents;
	/* A report with `notes` has been written. */
	bool has_notes;
	/* The errno of the first write that failed. */
	int errnum;
};

/* With no path, standard output. An existing file keeps its contents until the first write. */
int output_open(struct output *output, const char *path, renderer *render);
/*
 * Truncates old contents. Call before writing to `file` directly; output_finish() reports errors.
 */
int output_begin(struct output *output);
/* Renders the report and frees it. */
int output_write(struct output *output, struct report *report);
int output_flush(struct output *output);
int output_finish(struct output *output);
