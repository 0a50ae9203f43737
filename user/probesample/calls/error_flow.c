/* Runs a worklist over pairs of an address and the number of seen calls that have been made. */
#include "probesample/calls/error_flow.h"

#include "lib/host/registers.h"

#define MOST_POINTS 8192
#define MOST_INSTRUCTIONS 200000
/* Clean-up comes between the call that decides and the return. */
#define MOST_CALLS_AFTER_DECISION 12
#define MOST_ANSWERS_KEPT 1024

struct point {
	uint64_t address, calls_made;
	bool is_queued;
	struct flow_state state;
};

struct analysis {
	const struct flow_question *question;
	/* Of struct point, by its first two members. */
	struct table points;
	VECTOR(struct point *) queue;
	size_t instructions;
	/* Of the returns that have been reached. */
	uint64_t sources;
	bool may_return_other, may_succeed;
	/* A bit for each seen call that may have been handed a pointer into the frame. */
	uint64_t given_frame;
};

static uint64_t call_bit(uint64_t call)
{
	return call < 64 ? UINT64_C(1) << call : 0;
}

static bool is_too_large(const struct analysis *analysis)
{
	return analysis->instructions > MOST_INSTRUCTIONS ||
	       table_count(&analysis->points) > MOST_POINTS;
}

static void reach(struct analysis *analysis, uint64_t address, uint64_t calls_made,
		  const struct flow_state *state)
{
	const uint64_t key[] = { address, calls_made };
	bool is_new;
	struct point *point =
		table_get(&analysis->points, key, sizeof(key), sizeof(*point), &is_new);

	if (is_new)
		*point = (struct point){ address, calls_made, false, *state };
	if ((is_new || flow_state_join(&point->state, state)) && !point->is_queued) {
		point->is_queued = true;
		*vector_push(&analysis->queue) = point;
	}
}

static void take_return(struct analysis *analysis, uint64_t calls_made,
			const struct flow_state *state)
{
	const struct flow_value *result = &state->registers[REGISTER_RESULT];

	if (calls_made != analysis->question->calls.count)
		return;
	analysis->sources |= result->sources;
	analysis->may_return_other |= !flow_value_is_error(result, state->error);
	analysis->may_succeed |=
		result->known_bytes < sizeof(int32_t) || (int32_t)result->number >= 0;
}

static void go_on_after(struct analysis *analysis, const struct instruction *transfer,
			uint64_t calls_made, struct flow_state state, struct flow_value result)
{
	uint64_t arguments = result.sources & SOURCE_ARGUMENTS;

	result.sources ^= arguments;
	for (uint64_t rest = arguments; rest; rest &= rest - 1)
		result.sources |= state.registers[__builtin_ctzll(rest)].sources;
	if (arguments && !result.sources)
		result.sources = SOURCE_UNKNOWN;
	flow_state_return_from_call(&state, result, analysis->question->function->unit->code.is_go);
	if (transfer->flow == FLOW_CALL)
		reach(analysis, instruction_end(transfer), calls_made, &state);
	else
		take_return(analysis, calls_made, &state);
}

static bool is_always_seen(const struct flow_question *question, const struct transfer *transfer)
{
	const struct callee *callee = transfer ? transfer->callee : NULL;

	return callee && !callee->exclusion && callee->hooked_ns &&
	       callee->hooked_ns <= question->complete_from_ns;
}

/* A call, or a jump out of the function. */
static void take_transfer(struct analysis *analysis, const struct instruction *instruction,
			  uint64_t calls_made, const struct flow_state *state)
{
	const struct flow_question *question = analysis->question;
	const struct transfer *transfer =
		callee_transfer_at(question->function, instruction->address);
	const struct seen_call *next =
		calls_made < question->calls.count ? &question->calls.items[calls_made] : NULL;
	enum transfer_kind kind = transfer ? transfer->kind : TRANSFER_CALLS;
	bool is_seen = is_always_seen(question, transfer);

	if (kind == TRANSFER_RETURNS)
		take_return(analysis, calls_made, state);
	if (kind == TRANSFER_KEEPS_REGISTERS)
		go_on_after(analysis, instruction, calls_made, *state,
			    (struct flow_value){ REGISTER_BIT(REGISTER_RESULT) });
	if (kind != TRANSFER_CALLS)
		return;
	if (next && (next->site ? next->site - instruction->address < instruction->length
				: instruction->flow != FLOW_CALL &&
					  (!is_seen || transfer->callee == next->callee))) {
		analysis->given_frame |= flow_state_passes_frame(state) ? call_bit(calls_made) : 0;
		go_on_after(analysis, instruction, calls_made + 1, *state, next->result);
	} else if (!is_seen) {
		go_on_after(analysis, instruction, calls_made, *state,
			    (struct flow_value){ SOURCE_UNSEEN_CALL });
	}
}

static const uint8_t *decode_at(const struct callee *function, uint64_t address,
				struct instruction *instruction)
{
	for (size_t i = 0; i < function->bytes.count; i++) {
		const struct address_range *range = &function->ranges.items[i];
		const uint8_t *bytes = function->bytes.items[i];

		if (bytes && address >= range->start && address < range->end &&
		    function->unit->code.decode(bytes + (address - range->start),
						range->end - address, address, instruction))
			return bytes + (address - range->start);
	}
	return NULL;
}

/* A switch's table is not read, so any basic block may come next. */
static void reach_all_blocks(struct analysis *analysis, uint64_t calls_made,
			     const struct flow_state *state)
{
	const struct callee *function = analysis->question->function;
	struct instruction at;

	vector_for_each(range, &function->ranges) {
		for (uint64_t address = range->start;
		     address < range->end && !is_too_large(analysis) &&
		     decode_at(function, address, &at);
		     address += at.length, analysis->instructions++) {
			if (instruction_jumps_directly(&at) && callee_holds(function, at.target))
				reach(analysis, at.target, calls_made, state);
			if (!instruction_falls_through(&at))
				reach(analysis, instruction_end(&at), calls_made, state);
		}
	}
}

static void take_jump(struct analysis *analysis, const struct instruction *jump,
		      uint64_t calls_made, const struct flow_state *state)
{
	const struct callee *function = analysis->question->function;

	if (!jump->is_indirect && callee_holds(function, jump->target))
		reach(analysis, jump->target, calls_made, state);
	else if (jump->is_indirect && !callee_transfer_at(function, jump->address))
		reach_all_blocks(analysis, calls_made, state);
	else
		take_transfer(analysis, jump, calls_made, state);
}

static void run_block(struct analysis *analysis, const struct point *point)
{
	const struct callee *function = analysis->question->function;
	struct instruction at = { point->address };
	struct flow_state state = point->state;
	enum truth truth;

	do {
		const uint8_t *bytes = decode_at(function, instruction_end(&at), &at);
		struct lifted lifted;

		if (!bytes)
			return;
		lifted = lift(function->unit->code.decode, bytes, &at);
		truth = flow_state_run(&state, &lifted);
		analysis->instructions++;
	} while (at.flow == FLOW_NEXT);
	if (at.flow == FLOW_BRANCH && truth != TRUTH_YES)
		reach(analysis, instruction_end(&at), point->calls_made, &state);
	if (at.flow == FLOW_JUMP || (at.flow == FLOW_BRANCH && truth != TRUTH_NO))
		take_jump(analysis, &at, point->calls_made, &state);
	else if (at.flow == FLOW_CALL)
		take_transfer(analysis, &at, point->calls_made, &state);
	else if (at.flow == FLOW_RETURN)
		take_return(analysis, point->calls_made, &state);
}

/* Leaves the points for the caller to free. */
static struct analysis analyse(const struct flow_question *question, uint64_t address,
			       const struct flow_state *state)
{
	struct analysis analysis = { question };

	reach(&analysis, address, 0, state);
	for (size_t i = 0; i < analysis.queue.count && !is_too_large(&analysis); i++) {
		analysis.queue.items[i]->is_queued = false;
		run_block(&analysis, analysis.queue.items[i]);
	}
	if (is_too_large(&analysis))
		analysis.sources = 0;
	vector_free(&analysis.queue);
	return analysis;
}

/* What the function can return from there on, whatever its later calls do. */
static struct analysis look_ahead(const struct callee *function, uint64_t address,
				  const struct flow_state *state)
{
	const struct flow_question unconstrained = { function, state->error };
	struct analysis analysis = analyse(&unconstrained, address, state);

	table_clear(&analysis.points, NULL);
	analysis.question = NULL;
	return analysis;
}

static bool must_fail(const struct callee *function, const struct point *point)
{
	struct analysis ahead = look_ahead(function, point->address, &point->state);

	return ahead.sources && !ahead.may_return_other;
}

/* `point` follows a call. One whose result only chooses between two errors is not the cause. */
static bool could_have_succeeded(const struct callee *function, const struct point *point)
{
	struct flow_state state = point->state;

	for (int64_t result = -1; result <= 1; result++) {
		state.registers[REGISTER_RESULT] = (struct flow_value){ 0, (uint64_t)result, 8 };
		if (look_ahead(function, point->address, &state).may_succeed)
			return true;
	}
	return false;
}

static const struct point *point_after(const struct analysis *analysis, size_t call)
{
	uint64_t site = analysis->question->calls.items[call].site;

	for (uint64_t length = 1; length <= LONGEST_INSTRUCTION; length++) {
		const uint64_t key[] = { site + length, call + 1 };
		const struct point *point = table_find(&analysis->points, key, sizeof(key));

		if (point)
			return point;
	}
	return NULL;
}

/* The last call whose result made a difference, if that result alone made the function fail. */
static size_t find_deciding_call(const struct analysis *analysis)
{
	const struct flow_question *question = analysis->question;

	for (size_t call = question->calls.count;
	     call-- && question->calls.count - call <= MOST_CALLS_AFTER_DECISION;) {
		const struct point *point = point_after(analysis, call);

		/* A call that returns its argument has only handed the error on. */
		if (!point || (question->calls.items[call].result.sources & SOURCE_ARGUMENTS) ||
		    !must_fail(question->function, point))
			break;
		if (could_have_succeeded(question->function, point))
			return call;
	}
	return SIZE_MAX;
}

/* The calls that failed alike, where success would have left the function no way to fail so. */
static uint64_t find_needed_failures(const struct analysis *analysis)
{
	const struct flow_question *question = analysis->question;
	uint64_t found = 0;

	for (size_t call = 0; call < question->calls.count && call_bit(call); call++) {
		const struct flow_value *result = &question->calls.items[call].result;
		const struct point *point = point_after(analysis, call);
		struct flow_state state;
		struct analysis ahead;

		if (!point || !flow_value_is_error(result, question->error) ||
		    (result->sources & SOURCE_ARGUMENTS))
			continue;
		state = point->state;
		state.registers[REGISTER_RESULT] = (struct flow_value){ 0, 0, 8 };
		ahead = look_ahead(question->function, point->address, &state);
		if (ahead.may_succeed && !ahead.sources && ahead.instructions <= MOST_INSTRUCTIONS)
			found |= call_bit(call);
	}
	return found;
}

static struct flow_answer answer(struct flow_question question)
{
	struct flow_state entry = flow_state_at_entry(question.error);
	struct analysis analysis = analyse(&question, question.function->address, &entry);
	struct flow_answer found = { analysis.sources, SIZE_MAX };

	if (found.sources == SOURCE_OWN)
		found.deciding_call = find_deciding_call(&analysis);
	if (found.sources == SOURCE_OWN && found.deciding_call == SIZE_MAX)
		found.suspects = find_needed_failures(&analysis);
	else if (found.sources & SOURCE_STORED)
		found.suspects = analysis.given_frame ?: UINT64_MAX;
	table_clear(&analysis.points, NULL);
	/* The kernel can skip a hook. */
	if (!found.sources && question.complete_from_ns && !is_too_large(&analysis)) {
		question.complete_from_ns = 0;
		return answer(question);
	}
	return found;
}

/* A function mostly fails in the same way again and again. */
struct flow_answer error_flow_find(const struct flow_question *question)
{
	static struct table answers;
	VECTOR(uint64_t) key = { 0 };
	struct flow_answer *kept;
	bool is_new;

	*vector_push(&key) = (uintptr_t)question->function;
	*vector_push(&key) = question->calls.count << 32 | (uint32_t)question->error;
	vector_for_each(call, &question->calls) {
		*vector_push(&key) = call->site ?: (uintptr_t)call->callee;
		*vector_push(&key) = call->result.sources;
		*vector_push(&key) = call->result.number << 8 | call->result.known_bytes;
	}
	vector_for_each(transfer, &question->function->transfers)
		if (is_always_seen(question, transfer))
			*vector_push(&key) = transfer->address;
	if (table_count(&answers) >= MOST_ANSWERS_KEPT)
		table_clear(&answers, NULL);
	kept = table_get(&answers, key.items, key.count * sizeof(*key.items), sizeof(*kept),
			 &is_new);
	if (is_new)
		*kept = answer(*question);
	vector_free(&key);
	return *kept;
}
