/*
 * Finds where one call of a function got the error that it returned.
 *
 * The tree shows which calls the function made, from where, in what order and with what results.
 * A data-flow analysis follows every path through the function's code that agrees with all of that,
 * and collects the sources of what those paths return. A branch on a known result goes one way, and
 * any other both ways. So a single source is certain, and several are candidates.
 */
#pragma once

#include "probesample/calls/flow_state.h"
#include "probesample/calls/graph.h"

/* A call that the function was seen to make. */
struct seen_call {
	/* An address within the instruction; or 0 for a tail call, which has `callee` instead. */
	uint64_t site;
	const struct callee *callee;
	/* Among the sources may be registers, as they were at the call. */
	struct flow_value result;
};

struct flow_question {
	const struct callee *function;
	int32_t error;
	VECTOR(struct seen_call) calls;
	/* Any call of a function that had a hook by this time is among `calls`. 0 if that is
	 * unsure. */
	uint64_t complete_from_ns;
};

struct flow_answer {
	/* Empty if no path agrees with the calls, or if there are too many to follow. */
	uint64_t sources;
	/*
	 * For an error of the function's own: the index of the call whose result left it no other
	 * way, or SIZE_MAX.
	 */
	size_t deciding_call;
	/*
	 * A bit for each of the first 64 calls that may have caused the error other than by handing
	 * it up: by storing it, or by a failure without which the function would have succeeded.
	 */
	uint64_t suspects;
};

struct flow_answer error_flow_find(const struct flow_question *question);
