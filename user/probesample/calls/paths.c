/* Follows the root's error down to where it came from, or else its time. */
#include "probesample/calls/descriptions.h"
#include "probesample/calls/trees.h"
#include "probesample/expr/errnos.h"

/* Ranks of a call as the source of its caller's error. Of equal ones, the last wins. */
enum source {
	SOURCE_NOT,
	/* It was given the error, which an earlier call may have returned. */
	SOURCE_IF_ALONE,
	/* Its result may be whatever an earlier call left in the register. */
	SOURCE_UNTYPED,
	SOURCE_TYPED,
};

/* The error that the call returned, as a negative number; or 0. */
static int error_of(const struct tree_writer *trees, const struct tree_call *call)
{
	const struct type *type = callee_result_type(trees->graph, call->callee);
	uint64_t word = call->traced->value;
	int low = (int)(uint32_t)word;

	if ((call->recorded.flags & (CALL_HAS_NO_HOOK | CALL_LOST_EXIT | CALL_IS_FOLDED)) ||
	    low >= 0 || low < -LARGEST_ERRNO || (type && (!type_is_scalar(type) || type->size < 4)))
		return 0;
	if (type && type->size == 4)
		return low;
	return word == (uint64_t)low || (!type && !(word >> 32)) ? low : 0;
}

static size_t find_source(const struct tree_writer *trees, const tree_calls *calls, size_t parent,
			  int error);

static enum source rank_of(const struct tree_writer *trees, const tree_calls *calls, size_t index,
			   int error)
{
	const struct tree_call *call = &calls->items[index];

	if (call->result_is_discarded)
		return SOURCE_NOT;
	/* What it returned is unknown, but not what was returned to it. */
	if (call->recorded.flags & CALL_LOST_EXIT)
		return find_source(trees, calls, index, error) ? SOURCE_UNTYPED : SOURCE_NOT;
	if (error_of(trees, call) != error)
		return SOURCE_NOT;
	if ((call->traced->flags & TRACED_PASSES_ERROR) && !find_source(trees, calls, index, error))
		return SOURCE_IF_ALONE;
	return callee_result_type(trees->graph, call->callee) ||
			       find_source(trees, calls, index, error)
		       ? SOURCE_TYPED
		       : SOURCE_UNTYPED;
}

/* The child that the error came from, or 0. */
static size_t find_source(const struct tree_writer *trees, const tree_calls *calls, size_t parent,
			  int error)
{
	enum source best = SOURCE_IF_ALONE;
	size_t found = 0;

	for (size_t child = parent + 1; child < calls->items[parent].end;
	     child = calls->items[child].end) {
		enum source rank = rank_of(trees, calls, child, error);

		if (rank >= best) {
			best = rank;
			found = child;
		}
	}
	return found;
}

/* The slowest child, if that took longer than the parent's own code; or 0. */
static size_t find_slowest(const tree_calls *calls, size_t parent)
{
	uint64_t longest = 0, in_children = 0;
	size_t found = 0;

	for (size_t child = parent + 1; child < calls->items[parent].end;
	     child = calls->items[child].end) {
		uint64_t duration = calls->items[child].recorded.duration_ns;

		in_children += duration;
		found = duration > longest ? child : found;
		longest = duration > longest ? duration : longest;
	}
	return longest + in_children >= calls->items[parent].recorded.duration_ns / 2 ? found : 0;
}

void tree_mark_path(const struct tree_writer *trees, tree_calls *calls)
{
	bool is_number =
		trees->trusts_result || callee_result_type(trees->graph, calls->items[0].callee);
	int error = is_number ? error_of(trees, calls->items) : 0;
	size_t at = 0;

	do {
		struct recorded_call *call = &calls->items[at].recorded;

		call->flags |= error ? CALL_ON_ERROR_PATH : CALL_ON_SLOWEST_PATH;
		call->error = (uint32_t)-error;
		at = error ? find_source(trees, calls, at, error) : find_slowest(calls, at);
	} while (at);
}
