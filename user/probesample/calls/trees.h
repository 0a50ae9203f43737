/* Turns the calls that BPF sends with a sample into those of the recording. */
#pragma once

#include "lib/stacks/service.h"
#include "probesample/calls/graph.h"
#include "probesample/recording/writer.h"

struct tree_counts {
	uint64_t calls, folded, lost_exits, without_room, missing_trees;
};

struct tree_writer {
	struct call_graph *graph;
	struct stack_service *service;
	struct writer *writer;
	/* The filter reads `retval`, so a result of unknown type is taken for a number. */
	bool trusts_result;
	struct tree_counts counts;
	/* From a callee to its id in the recording. Cleared when the hooks change. */
	struct table function_ids;
	uint64_t function_ids_since_ns;
	size_t function_ids_changes;
};

/* One call of a sample's tree, while that is being worked on. */
struct tree_call {
	const struct traced_call *traced;
	struct callee *callee;
	/* What made the call, if that is not its parent. */
	const char *via;
	/* The index of its parent, and of the first call that is not beneath it. */
	size_t parent, end;
	/* An address within the instruction of its parent that made it, or 0. */
	uint64_t site;
	struct recorded_call recorded;
};

typedef VECTOR(struct tree_call) tree_calls;

/*
 * Writes the calls, which must be followed by their sample, and extends the graph by what they
 * show. `duration_ns` is the sample's own, or 0.
 */
int tree_write(struct tree_writer *trees, struct traced_call *calls, size_t count,
	       const struct perf_sample_id *origin, uint64_t duration_ns);

/* paths.c: marks the path of the root's error, or if it has none the slowest. */
void tree_mark_path(const struct tree_writer *trees, tree_calls *calls);
