/* Where reports go, and in which format. */
#pragma once

#include <stdio.h>

#include "output/report.h"

typedef void renderer(const struct report *report, FILE *out);

renderer render_text;
renderer render_json;
/* A line for each of `stacks`, with its `weight`; flame graph tools read these. */
renderer render_folded;

struct output {
	FILE *file;
	const char *name;
	renderer *render;
	bool holds_old_contents;
};

/* With no path, standard output. An existing file keeps its contents until the first write. */
int output_open(struct output *output, const char *path, renderer *render);
/* Renders the report and frees it. */
int output_write(struct output *output, struct report *report);
int output_flush(struct output *output);
int output_finish(struct output *output);
