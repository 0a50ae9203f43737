/* Walks a function's direct jumps, to find the cycles through an inlined copy. */
#include "probesample/code/loops.h"

/* Each costs a walk of the function. */
#define MOST_LOOPS_TRIED 32

struct copy {
	const struct function *function;
	const struct instruction *start;
	const struct address_range *ranges;
	size_t range_count;
};

static bool is_in_copy(const struct copy *copy, uint64_t address)
{
	return ranges_hold(copy->ranges, copy->range_count, address);
}

/*
 * Whether a path leads from `from` to `to`, staying between those two. With `needs_copy`, the path
 * must run some code of the copy.
 */
static bool has_path(const struct copy *copy, const struct instruction *from,
		     const struct instruction *to, bool needs_copy)
{
	enum {
		UNREACHED,
		REACHED,
		REACHED_THROUGH_COPY
	};
	size_t count = (size_t)(to - from) + 1;
	uint8_t *states = xcalloc(count + 1, 1), last;

	states[0] = needs_copy ? REACHED : REACHED_THROUGH_COPY;
	for (size_t i = 0; i < count; i++) {
		const struct instruction *target =
			instruction_jumps_directly(&from[i])
				? function_instruction_at(copy->function, from[i].target)
				: NULL;

		if (states[i] && is_in_copy(copy, from[i].address))
			states[i] = REACHED_THROUGH_COPY;
		if (instruction_falls_through(&from[i]) && states[i + 1] < states[i])
			states[i + 1] = states[i];
		if (target && target > &from[i] && target <= to &&
		    states[target - from] < states[i])
			states[target - from] = states[i];
	}
	last = states[count - 1];
	free(states);
	return last == REACHED_THROUGH_COPY;
}

/* The copy's own loop has only its code; in its caller's, something else counts the rounds. */
static bool is_all_in_copy(const struct copy *copy, const struct instruction *from,
			   const struct instruction *to)
{
	for (; from <= to; from++)
		if (!from->is_nop && !is_in_copy(copy, from->address))
			return false;
	return true;
}

static bool holds_most_of_copy(const struct copy *copy, uint64_t start, uint64_t end)
{
	uint64_t all = 0, held = 0;

	for (size_t i = 0; i < copy->range_count; i++) {
		const struct address_range *range = &copy->ranges[i];
		uint64_t first = range->start > start ? range->start : start;
		uint64_t last = range->end < end ? range->end : end;

		all += range->end - range->start;
		held += first < last ? last - first : 0;
	}
	return 2 * held >= all;
}

enum count_caveat loops_find_caveat(const struct function *function, uint64_t start,
				    const struct address_range *ranges, size_t range_count)
{
	struct copy copy = { function, function_instruction_at(function, start), ranges,
			     range_count };
	size_t tried = 0;

	for (const struct instruction *jump = copy.start;
	     jump && jump < function->instructions.items + function->instructions.count &&
	     tried < MOST_LOOPS_TRIED;
	     jump++) {
		const struct instruction *head = function_instruction_at(function, jump->target);

		if (!instruction_jumps_directly(jump) || !head || head > jump || head < copy.start)
			continue;
		if (head == copy.start && is_all_in_copy(&copy, head, jump) &&
		    has_path(&copy, head, jump, false))
			return COUNT_IS_OF_LOOP_HEAD;
		if (head == copy.start || is_in_copy(&copy, jump->address) ||
		    !holds_most_of_copy(&copy, head->address, instruction_end(jump)))
			continue;
		if (has_path(&copy, head, jump, true))
			return COUNT_IS_OF_HOISTED;
		tried++;
	}
	return COUNT_IS_OF_CALLS;
}

struct walk {
	const struct function *function;
	bool *is_reached;
	VECTOR(const struct instruction *) pending;
};

static void reach(struct walk *walk, uint64_t address)
{
	const struct instruction *next = function_instruction_at(walk->function, address);

	if (!next || walk->is_reached[next - walk->function->instructions.items])
		return;
	walk->is_reached[next - walk->function->instructions.items] = true;
	*vector_push(&walk->pending) = next;
}

/* A switch is taken to lead to whatever nothing runs into. */
bool *loops_reach(const struct function *function, const struct instruction *from,
		  const struct instruction *barrier)
{
	struct walk walk = { function, xcalloc(function->instructions.count, sizeof(bool)) };
	bool has_switched = false;

	*vector_push(&walk.pending) = from;
	while (walk.pending.count) {
		const struct instruction *at = walk.pending.items[--walk.pending.count];

		if (at == barrier)
			continue;
		if (instruction_falls_through(at))
			reach(&walk, instruction_end(at));
		if (instruction_jumps_directly(at))
			reach(&walk, at->target);
		if (at->flow != FLOW_JUMP || !at->is_indirect || has_switched)
			continue;
		has_switched = true;
		vector_for_each(other, &function->instructions)
			if (!instruction_falls_through(other))
				reach(&walk, instruction_end(other));
	}
	vector_free(&walk.pending);
	return walk.is_reached;
}

static bool is_marked(const struct function *function, const bool *marks, uint64_t address)
{
	const struct instruction *at = function_instruction_at(function, address);

	return at && marks[at - function->instructions.items];
}

bool *loops_lead_to(const struct function *function, const struct instruction *to,
		    const struct instruction *barrier)
{
	const struct instruction *first = function->instructions.items;
	bool *leads = xcalloc(function->instructions.count, sizeof(bool)), has_grown = true;

	leads[to - first] = true;
	while (has_grown) {
		has_grown = false;
		for (size_t i = function->instructions.count; i--;) {
			const struct instruction *at = first + i;

			if (leads[i] || at == barrier)
				continue;
			leads[i] = (at->flow == FLOW_JUMP && at->is_indirect) ||
				   (instruction_falls_through(at) &&
				    is_marked(function, leads, instruction_end(at))) ||
				   (instruction_jumps_directly(at) &&
				    is_marked(function, leads, at->target));
			has_grown |= leads[i];
		}
	}
	return leads;
}

bool loops_hold(const struct function *function, const struct instruction *instruction)
{
	bool *is_reached = loops_reach(function, instruction, NULL);
	bool is_in_loop = is_reached[instruction - function->instructions.items];

	free(is_reached);
	return is_in_loop;
}
