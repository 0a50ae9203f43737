/* The call trees of many samples, merged by the names along each path. */
#pragma once

#include "lib/output/report.h"
#include "probesample/recording/contents.h"

struct merged_call {
	const struct recorded_function *function;
	/* An index, or SIZE_MAX for a root. */
	size_t parent;
	unsigned int depth;
	uint64_t calls, without_duration, errors, total_ns, own_ns;
};

struct merged_calls {
	VECTOR(struct merged_call) all;
	/* From a parent and a name to an index; and from an origin and an errno to their counts. */
	struct table by_path, errors;
	uint64_t missing_trees;
	bool in_kernel;
};

void merged_calls_add(struct merged_calls *merged, const struct contents *contents,
		      const struct sample *sample);
/* Adds `calls`, in preorder with the longest first, and `errors`. Text omits what is below 1%. */
void merged_calls_report(struct report *parent, const struct merged_calls *merged);
/* The path to that call as a stack, which is added to `contents`. */
const struct recorded_stack *merged_calls_stack(const struct merged_calls *merged, size_t index,
						struct contents *contents);
void merged_calls_free(struct merged_calls *merged);
