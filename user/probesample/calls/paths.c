/* Follows the root's error down to where it came from, or else its time. */
#include "probesample/calls/descriptions.h"
#include "probesample/calls/error_flow.h"
#include "probesample/calls/trees.h"
#include "probesample/expr/errnos.h"

/* Where one call got the error that it returned. */
struct provenance {
	/* As in flow_state.h. A call among them has its bit in its own `as_source`. */
	uint64_t sources;
	uint64_t as_source;
	/* The child whose result made it fail with an error of its own, or 0. */
	size_t deciding_child;
	/* It is among the `suspects` of its parent's analysis. */
	bool is_suspect;
};

struct error_search {
	const struct tree_writer *trees;
	tree_calls *calls;
	int error;
	/* One for each call. */
	struct provenance *all;
};

#define call_for_each_child(child, calls, parent)                                                  \
	for (size_t child = (parent) + 1; (child) < (calls)->items[parent].end;                    \
	     (child) = (calls)->items[child].end)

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

/*
 * Only small numbers are kept. Those are what code tests results against, and leaving out pointers
 * and lengths lets one analysis serve many samples.
 */
static struct flow_value result_of(const struct error_search *search, const struct tree_call *call)
{
	const struct type *type = callee_result_type(search->trees->graph, call->callee);
	uint64_t word = call->traced->value;
	int32_t low = (int32_t)word;

	if (type && type->size == 1 && low != search->error)
		return (struct flow_value){ 0, (uint8_t)word, 1 };
	if (low < -LARGEST_ERRNO || low > LARGEST_ERRNO)
		return (struct flow_value){ 0 };
	return word == (uint64_t)low || !(word >> 32) ? (struct flow_value){ 0, word, 8 }
						      : (struct flow_value){ 0, (uint32_t)low, 4 };
}

static void find_provenance(struct error_search *search, size_t index);

/* `next_bit` is the next one that is free to stand for a call, or 0. */
static struct flow_value describe_child(struct error_search *search, size_t index,
					uint64_t *next_bit)
{
	const struct tree_call *call = &search->calls->items[index];
	struct provenance *own = &search->all[index];
	bool has_result = !(call->recorded.flags & (CALL_HAS_NO_HOOK | CALL_LOST_EXIT));
	struct flow_value result = has_result ? result_of(search, call) : (struct flow_value){ 0 };

	if (has_result && !flow_value_is_error(&result, search->error))
		return result;
	if (!(call->recorded.flags & CALL_HAS_NO_HOOK))
		find_provenance(search, index);
	if (!has_result && !(own->sources & SOURCE_CALLS))
		return (struct flow_value){ SOURCE_UNSEEN_CALL };
	result.sources = own->sources & SOURCE_ARGUMENTS;
	if (own->sources == result.sources)
		return result;
	own->as_source = *next_bit;
	result.sources |= *next_bit ?: SOURCE_UNKNOWN;
	*next_bit <<= 1;
	/* It was handed the error, and may have kept that in memory. */
	if ((own->sources & SOURCE_UNKNOWN) && (call->traced->flags & TRACED_PASSES_ERROR))
		result.sources |= SOURCE_UNKNOWN;
	return result;
}

static bool has_all_children(const struct error_search *search, size_t index)
{
	const struct recorded_call *call = &search->calls->items[index].recorded;

	call_for_each_child(child, search->calls, index)
		if (search->calls->items[child].recorded.flags & CALL_IS_FOLDED)
			return false;
	return !call->count && call->depth < search->trees->graph->request.depth;
}

/* Each call is visited once, by its parent. */
static void find_provenance(struct error_search *search, size_t index)
{
	const struct tree_call *calls = search->calls->items;
	struct flow_question question = { calls[index].callee, search->error };
	struct provenance *own = &search->all[index];
	uint64_t next_bit = UINT64_C(1) << FIRST_SOURCE_CALL;
	struct flow_answer answer = { 0, SIZE_MAX };
	VECTOR(size_t) children = { 0 };

	if (has_all_children(search, index))
		question.complete_from_ns = calls[0].recorded.start_ns;
	call_for_each_child(child, search->calls, index) {
		struct flow_value result;

		if (calls[child].recorded.flags & CALL_IS_FOLDED)
			continue;
		result = describe_child(search, child, &next_bit);
		if (calls[child].via)
			continue;
		*vector_push(&question.calls) =
			(struct seen_call){ calls[child].site, calls[child].callee, result };
		*vector_push(&children) = child;
	}
	if (question.function->bytes.count && !question.function->does_not_decode)
		answer = error_flow_find(&question);
	/* BPF has looked for the error among the arguments. */
	if (!(calls[index].traced->flags & TRACED_PASSES_ERROR) &&
	    (answer.sources & ~SOURCE_ARGUMENTS))
		answer.sources &= ~SOURCE_ARGUMENTS;
	own->sources = answer.sources ?: SOURCE_UNKNOWN;
	own->deciding_child =
		answer.deciding_call < children.count ? children.items[answer.deciding_call] : 0;
	for (size_t i = 0; i < children.count && i < 64; i++)
		search->all[children.items[i]].is_suspect = answer.suspects >> i & 1;
	vector_free(&question.calls);
	vector_free(&children);
}

static bool returns_error(const struct error_search *search, size_t index)
{
	return error_of(search->trees, &search->calls->items[index]) == search->error;
}

/* The child that the error is shown to come from, or 0. */
static size_t find_source(const struct error_search *search, size_t parent)
{
	const struct provenance *own = &search->all[parent];

	/* As in `if (bind(...) < 0) return -1`. */
	if (own->deciding_child && returns_error(search, own->deciding_child))
		return own->deciding_child;
	call_for_each_child(child, search->calls, parent)
		if (search->all[child].as_source == own->sources)
			return child;
	return 0;
}

static bool is_candidate(const struct error_search *search, size_t parent, size_t child)
{
	uint64_t sources = search->all[parent].sources;
	const struct provenance *own = &search->all[child];

	if ((sources & own->as_source) || own->is_suspect)
		return true;
	if (!(own->sources & ~SOURCE_ARGUMENTS) ||
	    !(returns_error(search, child) || (own->sources & SOURCE_CALLS)))
		return false;
	return sources &
	       (SOURCE_UNKNOWN | (search->calls->items[child].via ? SOURCE_UNSEEN_CALL : 0));
}

/* Of each candidate, marks the call where its own path ends. */
static void mark_candidates(const struct error_search *search, size_t parent)
{
	call_for_each_child(child, search->calls, parent) {
		size_t end = child;

		if (!is_candidate(search, parent, child))
			continue;
		/* One that may have stored the error has a result of its own, and no path. */
		if (search->all[child].is_suspect && !returns_error(search, child) &&
		    !(search->all[child].sources & SOURCE_CALLS)) {
			search->calls->items[child].recorded.flags |= CALL_MAY_BE_ORIGIN;
			continue;
		}
		for (size_t next; (next = find_source(search, end));)
			end = next;
		search->calls->items[end].recorded.flags |= CALL_MAY_BE_ORIGIN;
		search->calls->items[end].recorded.error = (uint32_t)-search->error;
		mark_candidates(search, end);
	}
}

static void mark_error_path(const struct tree_writer *trees, tree_calls *calls, int error)
{
	struct error_search search = { trees, calls, error,
				       xcalloc(calls->count, sizeof(*search.all)) };
	size_t origin, next = 0;

	find_provenance(&search, 0);
	do {
		origin = next;
		calls->items[origin].recorded.flags |= CALL_ON_ERROR_PATH;
		calls->items[origin].recorded.error = (uint32_t)-error;
		next = find_source(&search, origin);
	} while (next);
	if (search.all[origin].deciding_child)
		calls->items[search.all[origin].deciding_child].recorded.flags |=
			CALL_DECIDES_ERROR;
	if (search.all[origin].sources & (SOURCE_UNSEEN_CALL | SOURCE_STORED))
		calls->items[origin].recorded.flags |= CALL_MAY_PASS_UNSEEN_ERROR;
	mark_candidates(&search, origin);
	free(search.all);
}

/* The slowest child, if that took longer than the parent's own code; or 0. */
static size_t find_slowest(const tree_calls *calls, size_t parent)
{
	uint64_t longest = 0, in_children = 0;
	size_t found = 0;

	call_for_each_child(child, calls, parent) {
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

	if (error) {
		mark_error_path(trees, calls, error);
		return;
	}
	do {
		calls->items[at].recorded.flags |= CALL_ON_SLOWEST_PATH;
		at = find_slowest(calls, at);
	} while (at);
}
