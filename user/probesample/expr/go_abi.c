/* Go's register-based calling convention, as its src/cmd/compile/abi-internal.md lays down. */
#include "lib/host/registers.h"
#include "probesample/expr/scope.h"

#define WORD 8U
#define DEEPEST_TYPE 8
#define MOST_PARTS 4096

static const unsigned int integer_registers[] = { GO_ARGUMENT_REGISTERS };

struct assignment {
	/* OP_REGISTER for parameters, and OP_RESULT for results. */
	enum opcode leaf;
	size_t integers, floats, parts;
	bool is_unsure;
	/* In bytes: the values that go on the stack, and the room to spill those that do not. */
	uint64_t stack, spill;
};

static uint64_t alignment_of(struct assignment *used, const struct type *type, int depth)
{
	uint64_t alignment = 1;

	type = type_expanded(type);
	used->is_unsure |=
		depth > DEEPEST_TYPE || ++used->parts > MOST_PARTS || type->kind == TYPE_OTHER;
	if (used->is_unsure)
		return 1;
	if (type->kind == TYPE_ARRAY)
		return alignment_of(used, type->target, depth + 1);
	vector_for_each(member, &type->members) {
		uint64_t own = alignment_of(used, member->type, depth + 1);

		alignment = own > alignment ? own : alignment;
	}
	return type->kind == TYPE_STRUCT ? alignment : type->size ?: 1;
}

/* Each piece reaches up to the next, so as to cover the padding. */
static void add_piece(struct place *place, uint64_t bit_offset, const struct node *value)
{
	for (size_t i = 0; i + 1 < place->count; i++)
		bit_offset -= place->pieces[i].bit_size;
	if (place->count == MAX_PIECES)
		return;
	if (place->count)
		place->pieces[place->count - 1].bit_size = bit_offset;
	place->pieces[place->count++] = (struct piece){ 64, value };
	/* Nothing may be read past the last piece that there is room for. */
	if (place->count == MAX_PIECES)
		place->pieces[MAX_PIECES - 1].node = node_unknown();
}

/* False if the value does not fit in the registers that are left. */
static bool assign_registers(struct assignment *used, struct place *place, const struct type *type,
			     uint64_t bit_offset)
{
	if (type->kind == TYPE_ARRAY)
		return !type->element_count ||
		       (type->element_count == 1 &&
			assign_registers(used, place, type->target, bit_offset));
	if (type->kind == TYPE_STRUCT) {
		vector_for_each(member, &type->members)
			if (!assign_registers(used, place, member->type,
					      bit_offset + member->bit_offset))
				return false;
		return true;
	}
	if (type->kind == TYPE_FLOAT) {
		add_piece(place, bit_offset, node_unknown());
		return used->floats++ < GO_FLOAT_REGISTERS;
	}
	if (used->integers == ARRAY_SIZE(integer_registers))
		return false;
	add_piece(place, bit_offset, node_leaf(used->leaf, integer_registers[used->integers++]));
	return true;
}

static uint64_t aligned(uint64_t size, uint64_t alignment)
{
	return (size + alignment - 1) / alignment * alignment;
}

static void assign(struct assignment *used, struct variable *variable)
{
	const struct type *type = variable->type;
	uint64_t alignment = alignment_of(used, type, 0);
	struct assignment before = *used;

	variable->place = (struct place){ 0 };
	if (used->is_unsure)
		return;
	if (type->size && assign_registers(used, &variable->place, type, 0)) {
		used->spill = aligned(used->spill, alignment) + type->size;
		return;
	}
	*used = before;
	used->stack = aligned(used->stack, alignment);
	/* The first word of the stack is for the return address, on arm64 too. */
	variable->place = place_in_memory(
		used->leaf == OP_RESULT
			? node_unknown()
			: node_plus(node_leaf(OP_REGISTER, REGISTER_SP), WORD + used->stack));
	used->stack += type->size;
}

int64_t go_abi_place(struct variable *parameters, size_t count, struct variable *results,
		     size_t result_count)
{
	struct assignment in = { OP_REGISTER }, out = { OP_RESULT };

	for (size_t i = 0; i < count; i++)
		assign(&in, &parameters[i]);
	for (size_t i = 0; i < result_count; i++)
		assign(&out, &results[i]);
	if (in.is_unsure || out.is_unsure)
		return -1;
	return (int64_t)(aligned(in.stack, WORD) + aligned(out.stack, WORD) +
			 aligned(in.spill, WORD));
}

/* Adds the next of the `given` pieces for each field. False if one has another size. */
static bool lay_out_fields(struct place *place, const struct place *given, const struct type *type,
			   uint64_t bit_offset, int depth)
{
	const struct piece *next = &given->pieces[place->count];

	type = type_expanded(type);
	if (depth > DEEPEST_TYPE)
		return false;
	vector_for_each(member, &type->members)
		if (!lay_out_fields(place, given, member->type, bit_offset + member->bit_offset,
				    depth + 1))
			return false;
	if (type->kind == TYPE_STRUCT || !type->size)
		return true;
	if (place->count == given->count || next->bit_size != type->size * 8)
		return false;
	add_piece(place, bit_offset, next->node);
	place->pieces[place->count - 1].is_address = next->is_address;
	return true;
}

struct place go_place_with_padding(const struct place *given, const struct type *type)
{
	struct place place = { 0 };
	uint64_t bits = 0;

	for (size_t i = 0; i < given->count; i++)
		bits += given->pieces[i].bit_size;
	if (given->count < 2 || bits == type_expanded(type)->size * 8)
		return *given;
	return lay_out_fields(&place, given, type, 0, 0) ? place : (struct place){ 0 };
}

struct scope scope_untyped_go(bool can_be_read)
{
	struct scope scope = scope_of_words(ARRAY_SIZE(integer_registers));

	if (can_be_read)
		go_abi_place(scope.variables.items, scope.parameter_count, NULL, 0);
	else
		scope.result_place = place_of_value(node_unknown());
	return scope;
}
