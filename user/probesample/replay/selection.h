/* A recording's samples that pass -f. */
#pragma once

#include "probesample/recording/reader.h"
#include "probesample/replay/expression.h"

struct selection {
	struct reader reader;
	/* NULL for none. */
	const char *filter_text;
	struct recorded_expression filter;
	/* Those for which the filter was false, and unknown. */
	uint64_t rejected, unknown;
};

/* Once the reader is open. */
int selection_set_filter(struct selection *selection, const char *filter);
const struct recorded_stack *selection_next(struct selection *selection, struct sample *sample);
void selection_close(struct selection *selection);
