/* Runs lifted instructions on values that may be unknown: constant propagation, with sources. */
#include "probesample/calls/flow_state.h"

#include <string.h>

#include "lib/base/alloc.h"
#include "lib/host/registers.h"

/* rdx or x1, which holds the second word of a result. */
#define SECOND_RESULT_REGISTER 1

static const struct flow_value unknown = { SOURCE_UNKNOWN };

static uint64_t extended(uint64_t number, unsigned int size, bool is_signed)
{
	unsigned int unused = size && size < 8 ? 64 - 8 * size : 0;

	return is_signed ? (uint64_t)((int64_t)(number << unused) >> unused)
			 : number << unused >> unused;
}

/* An error that no operand has handed on is the function's own. */
static struct flow_value known(const struct flow_state *state, uint64_t number, uint64_t sources)
{
	if ((int32_t)number != state->error)
		return (struct flow_value){ 0, number, 8 };
	return (struct flow_value){ sources ?: SOURCE_OWN, number, 8 };
}

static bool is_same(const struct flow_value *a, const struct flow_value *b)
{
	return a->sources == b->sources && a->number == b->number &&
	       a->known_bytes == b->known_bytes && a->is_stack_address == b->is_stack_address;
}

static struct flow_value either(struct flow_value a, struct flow_value b)
{
	uint8_t bytes = a.known_bytes < b.known_bytes ? a.known_bytes : b.known_bytes;

	if (a.is_stack_address && is_same(&a, &b))
		return a;
	while (bytes && extended(a.number ^ b.number, bytes, false))
		bytes /= 2;
	return (struct flow_value){ a.sources | b.sources,
				    bytes ? extended(a.number, bytes, false) : 0, bytes };
}

struct flow_state flow_state_at_entry(int32_t error)
{
	/*
	 * A caller that knows its callee can keep a value in the result's register over the call.
	 */
	static const unsigned int passed[] = { REGISTER_RESULT, ARGUMENT_REGISTERS };
	struct flow_state state = { error, .escaped_from = INT64_MAX };

	for (size_t i = 0; i < LIFTED_REGISTERS; i++)
		state.registers[i] = unknown;
	for (size_t i = 0; i < ARRAY_SIZE(passed); i++)
		state.registers[passed[i]].sources = REGISTER_BIT(passed[i]);
	state.registers[REGISTER_SP] = (struct flow_value){ .is_stack_address = true };
	return state;
}

static bool find_offset(const struct flow_state *state, const struct location *memory,
			int64_t *offset)
{
	if (memory->base == NO_REGISTER || !state->registers[memory->base].is_stack_address)
		return false;
	*offset = (int64_t)(state->registers[memory->base].number + (uint64_t)memory->number);
	return *offset > INT32_MIN && *offset < INT32_MAX;
}

static struct flow_value in_frame(const struct flow_state *state, int64_t offset, unsigned int size)
{
	for (const struct stack_slot *slot = state->slots; slot < state->slots + MOST_STACK_SLOTS;
	     slot++)
		if (slot->size >= size && slot->offset == offset)
			return slot->value;
	return offset < state->escaped_from ? unknown
					    : (struct flow_value){ SOURCE_UNKNOWN | SOURCE_STORED };
}

static struct flow_value read_from(const struct flow_state *state, const struct location *from)
{
	struct flow_value value = unknown;
	int64_t offset;

	if (from->kind == LOCATION_CONSTANT)
		return known(state, (uint64_t)from->number, 0);
	if (from->kind == LOCATION_REGISTER)
		value = state->registers[from->base];
	else if (from->kind == LOCATION_MEMORY && find_offset(state, from, &offset))
		value = in_frame(state, offset, from->size);
	if (value.known_bytes >= from->size)
		return known(state, extended(value.number, from->size, from->is_signed),
			     value.sources);
	if (from->size < sizeof(state->error) && !from->is_signed)
		return (struct flow_value){ 0 };
	return value.is_stack_address && from->size < 8 ? unknown : value;
}

static void write_to_frame(struct flow_state *state, struct stack_slot written)
{
	struct stack_slot *free_slot = NULL;

	for (struct stack_slot *slot = state->slots; slot < state->slots + MOST_STACK_SLOTS;
	     slot++) {
		if (slot->offset < written.offset + written.size &&
		    written.offset < slot->offset + slot->size)
			slot->size = 0;
		free_slot = free_slot ?: slot->size ? NULL : slot;
	}
	if (free_slot && written.size <= 8 && !is_same(&written.value, &unknown))
		*free_slot = written;
}

static void write_to(struct flow_state *state, const struct location *to, struct flow_value value)
{
	bool is_register = to->kind == LOCATION_REGISTER;
	int64_t offset;

	if (value.is_stack_address && to->kind != LOCATION_NONE &&
	    (!is_register || (to->base != REGISTER_SP && to->base != REGISTER_FP)) &&
	    (int64_t)value.number < state->escaped_from)
		state->escaped_from = (int64_t)value.number;
	if (value.known_bytes >= to->size) {
		value.number = extended(value.number, to->size, false);
		value.known_bytes = is_register && to->size == 4 ? 8 : (uint8_t)to->size;
	}
	if (is_register && to->size < 4) {
		const struct flow_value *old = &state->registers[to->base];

		if (value.known_bytes == to->size && old->known_bytes == 8)
			value = known(state,
				      (old->number ^ extended(old->number, to->size, false)) |
					      value.number,
				      0);
		else
			value.sources = old->sources | SOURCE_OWN;
	}
	if (is_register)
		state->registers[to->base] = value;
	else if (to->kind == LOCATION_MEMORY && find_offset(state, to, &offset))
		write_to_frame(state, (struct stack_slot){ offset, to->size, value });
}

static enum truth holds(const struct flags *flags, unsigned int condition)
{
	bool is_less = flags->is_negative != flags->overflows;
	const bool truths[] = { flags->overflows,
				flags->is_below,
				flags->is_zero,
				flags->is_below || flags->is_zero,
				flags->is_negative,
				false,
				is_less,
				is_less || flags->is_zero };

	if (condition >= CONDITION_ALWAYS)
		return TRUTH_YES;
	if (!flags->are_known || condition / 2 == CONDITION_PARITY / 2)
		return TRUTH_UNKNOWN;
	return truths[condition / 2] != (condition & 1) ? TRUTH_YES : TRUTH_NO;
}

static uint64_t compute(const struct operation *operation, uint64_t a, uint64_t b)
{
	switch (operation->kind) {
	case OPERATION_ADD:
		return a + b;
	case OPERATION_SUBTRACT:
		return a - b;
	case OPERATION_AND:
		return a & b;
	case OPERATION_OR:
		return a | b;
	case OPERATION_XOR:
		return a ^ b;
	case OPERATION_SHIFT_LEFT:
		return a << (b & 63);
	case OPERATION_SHIFT_RIGHT:
		return a >> (b & 63);
	default:
		return (uint64_t)((int64_t)extended(a, operation->to.size, true) >> (b & 63));
	}
}

static struct flags flags_of(const struct operation *operation, const struct lifted *lifted,
			     uint64_t a, uint64_t b)
{
	unsigned int size = operation->to.size, top = (8 * size - 1) & 63;
	uint64_t result = extended(compute(operation, a, b), size, false);
	struct flags flags = { true, !result, result >> top & 1, lifted->inverts_carry };

	if (operation->kind == OPERATION_SUBTRACT) {
		flags.is_below = a < b;
		flags.overflows = ((a ^ b) & (a ^ result)) >> top & 1;
	} else if (operation->kind == OPERATION_ADD) {
		flags.is_below ^= result < a;
		flags.overflows = (~(a ^ b) & (a ^ result)) >> top & 1;
	}
	return flags;
}

static struct flow_value run_arithmetic(struct flow_state *state, const struct lifted *lifted,
					const struct operation *operation, struct flow_value a,
					struct flow_value b)
{
	bool is_mask = operation->kind == OPERATION_AND || operation->kind == OPERATION_OR;
	unsigned int size = operation->to.size;
	uint64_t sources = a.sources | b.sources;

	if (operation->sets_flags)
		state->flags = (struct flags){ 0 };
	if (a.is_stack_address && b.known_bytes == 8 && operation->kind <= OPERATION_SUBTRACT)
		return (struct flow_value){ 0, compute(operation, a.number, b.number), 0, true };
	if (a.known_bytes < size || b.known_bytes < size)
		return (struct flow_value){ is_mask && sources ? sources : sources | SOURCE_OWN };
	a.number = extended(a.number, size, false);
	b.number = extended(b.number, size, false);
	if (operation->sets_flags)
		state->flags = flags_of(operation, lifted, a.number, b.number);
	return known(state, compute(operation, a.number, b.number), sources);
}

enum truth flow_state_run(struct flow_state *state, const struct lifted *lifted)
{
	struct flags before = state->flags;
	enum truth truth = holds(&before, lifted->condition);

	for (size_t i = 0; i < lifted->count; i++) {
		const struct operation *operation = &lifted->operations[i];
		struct flow_value a = read_from(state, &operation->a),
				  b = read_from(state, &operation->b);

		if (operation->kind == OPERATION_SELECT)
			a = truth == TRUTH_UNKNOWN ? either(a, b) : truth == TRUTH_YES ? a : b;
		else if (operation->kind != OPERATION_MOVE)
			a = run_arithmetic(state, lifted, operation, a, b);
		write_to(state, &operation->to, a);
	}
	for (uint64_t rest = lifted->clobbered_registers; rest; rest &= rest - 1)
		state->registers[__builtin_ctzll(rest)] = unknown;
	if (lifted->flags_otherwise.are_known && truth == TRUTH_NO)
		state->flags = lifted->flags_otherwise;
	else if (lifted->clobbers_flags ||
		 (lifted->flags_otherwise.are_known && truth != TRUTH_YES))
		state->flags = (struct flags){ 0 };
	if (lifted->restores_flags) {
		truth = holds(&state->flags, lifted->condition);
		state->flags = before;
	}
	return truth;
}

/* Code reads a register after a call only if the callee preserves it, or returns a value in it. */
void flow_state_return_from_call(struct flow_state *state, struct flow_value result, bool is_go)
{
	/* A clean-up call that is handed no pointer into the frame leaves an error there alone. */
	uint64_t stored = flow_state_passes_frame(state) ? SOURCE_STORED : 0;

	for (size_t i = 0; i < LIFTED_REGISTERS; i++)
		if ((is_go || i == SECOND_RESULT_REGISTER) && i != REGISTER_SP)
			state->registers[i] = either(state->registers[i], unknown);
	state->registers[REGISTER_RESULT] = result;
	state->flags = (struct flags){ 0 };
	for (struct stack_slot *slot = state->slots; slot < state->slots + MOST_STACK_SLOTS;
	     slot++) {
		if (slot->offset < state->escaped_from)
			continue;
		if (slot->value.sources & SOURCE_CALLS)
			slot->value = (struct flow_value){ slot->value.sources | stored };
		else
			slot->size = 0;
	}
}

bool flow_state_passes_frame(const struct flow_state *state)
{
	static const unsigned int arguments[] = { ARGUMENT_REGISTERS };

	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
		if (state->registers[arguments[i]].is_stack_address)
			return true;
	return false;
}

static bool join_value(struct flow_value *value, struct flow_value other)
{
	struct flow_value before = *value;

	*value = either(before, other);
	return !is_same(&before, value);
}

bool flow_state_join(struct flow_state *state, const struct flow_state *other)
{
	bool has_changed = other->escaped_from < state->escaped_from;

	if (has_changed)
		state->escaped_from = other->escaped_from;
	if (state->flags.are_known &&
	    memcmp(&state->flags, &other->flags, sizeof(state->flags)) != 0) {
		state->flags = (struct flags){ 0 };
		has_changed = true;
	}
	for (size_t i = 0; i < SCRATCH_REGISTER; i++)
		has_changed |= join_value(&state->registers[i], other->registers[i]);
	for (struct stack_slot *slot = state->slots; slot < state->slots + MOST_STACK_SLOTS; slot++)
		if (slot->size)
			has_changed |=
				join_value(&slot->value, in_frame(other, slot->offset, slot->size));
	return has_changed;
}
