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
	for (size_t i = 0; i < copy->range_count; i++)
		if (address >= copy->ranges[i].start && address < copy->ranges[i].end)
			return true;
	return false;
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
