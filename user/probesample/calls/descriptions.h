/* What a recording says of a callee: its return type, and which of its own calls are not seen. */
#pragma once

#include "probesample/calls/graph.h"
#include "probesample/recording/recording.h"

/* NULL if it is not known. A function that returns nothing has `type_other`. */
const struct type *callee_result_type(const struct call_graph *graph, const struct callee *callee);
/* As it was at `time_ns`. The caller frees `unseen`. */
struct recorded_function callee_describe(const struct call_graph *graph,
					 const struct callee *callee, uint64_t time_ns);
