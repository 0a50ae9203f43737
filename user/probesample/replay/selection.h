/* Iterates over the samples of a recording that pass -f. */
#pragma once

#include "probesample/recording/reader.h"
#include "probesample/replay/expression.h"

struct selection {
	struct reader reader;
	/* NULL if there is no filter. */
	const char *filter_text;
	struct recorded_expression filter;
	/* The numbers of samples for which the filter was false, and unknown. */
	uint64_t rejected, unknown;
};

/* Call after opening `reader`. */
int selection_set_filter(struct selection *selection, const char *filter);
const struct recorded_stack *selection_next(struct selection *selection, struct sample *sample);
void selection_close(struct selection *selection);
