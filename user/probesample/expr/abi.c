/*
 * Locates parameters at a function's entry by the calling convention.
 * Used with BTF, with no debug information, and where DWARF is valid only after the prologue.
 */
#include "lib/base/table.h"
#include "lib/host/registers.h"
#include "probesample/expr/scope.h"

#define FLOAT_REGISTERS 8
#define UNTYPED_ARGUMENTS 6
#define DEEPEST_TYPE 8

static const unsigned int integer_registers[] = { ARGUMENT_REGISTERS };

enum word_class {
	CLASS_EMPTY,
	CLASS_FLOAT,
	CLASS_INTEGER,
};

/* How a value is passed: the psABI class of each of its first two eightbytes. */
struct passing {
	enum word_class words[2];
	bool is_unsure;
	unsigned int parts;
};

static void classify(struct passing *passing, const struct type *type, uint64_t offset, int depth)
{
	type = type_expanded(type);
	if (type->is_opaque_to_abi || type->kind == TYPE_OTHER || depth > DEEPEST_TYPE ||
	    ++passing->parts > 4096) {
		passing->is_unsure = true;
	} else if (type->kind == TYPE_STRUCT) {
		vector_for_each(member, &type->members)
			classify(passing, member->bit_size ? type_integer(1, false) : member->type,
				 offset + member->bit_offset / 8, depth + 1);
	} else if (type->kind == TYPE_ARRAY) {
		for (uint64_t i = 0; i < type->element_count && i < 16; i++)
			classify(passing, type->target, offset + i * type->target->size, depth + 1);
	} else {
		enum word_class class = type->kind == TYPE_FLOAT ? CLASS_FLOAT : CLASS_INTEGER;

		/* Compilers differ on how to pass packed structs, long double and __int128. */
		passing->is_unsure |= !type->size || type->size > 8 || offset % type->size;
		if (offset < 16 && passing->words[offset / 8] < class)
			passing->words[offset / 8] = class;
	}
}

struct allocation {
	size_t integers, floats;
	uint64_t stack;
};

static void place_in_registers(struct place *place, const struct passing *passing,
			       struct allocation *used)
{
	for (size_t i = 0; i < ARRAY_SIZE(passing->words) && passing->words[i]; i++) {
		const struct node *value = node_unknown();

		if (passing->words[i] == CLASS_INTEGER)
			value = node_leaf(OP_REGISTER, integer_registers[used->integers++]);
		else
			used->floats++;
		place->pieces[place->count++] = (struct piece){ 64, value, false };
	}
}

static bool place_one(struct variable *parameter, struct allocation *used)
{
	const struct type *type = parameter->type;
	struct passing passing = { 0 };
	size_t integers, floats;

	classify(&passing, type, 0, 0);
#ifndef __x86_64__
	passing.is_unsure |= type->kind == TYPE_STRUCT;
#endif
	integers =
		(size_t)(passing.words[0] == CLASS_INTEGER) + (passing.words[1] == CLASS_INTEGER);
	floats = (size_t)(passing.words[0] == CLASS_FLOAT) + (passing.words[1] == CLASS_FLOAT);
	if (passing.is_unsure || (type->size <= 16 && integers + floats != (type->size + 7) / 8))
		return false;
	if (type->size <= 16 && used->integers + integers <= ARRAY_SIZE(integer_registers) &&
	    used->floats + floats <= FLOAT_REGISTERS) {
		place_in_registers(&parameter->place, &passing, used);
		return true;
	}
	parameter->place =
		place_in_memory(node_plus(node_leaf(OP_REGISTER, REGISTER_SP), used->stack));
	used->stack += (type->size + 7) / 8 * 8;
	return true;
}

void abi_place_parameters(struct variable *parameters, size_t count, const struct type *result)
{
	struct allocation used = { .stack = ENTRY_CFA_OFFSET };
	struct passing passing = { 0 };

	if (result->kind == TYPE_STRUCT)
		classify(&passing, result, 0, 0);
#ifdef __x86_64__
	/* A large struct is returned in memory, whose address is a hidden first argument. */
	used.integers = result->kind == TYPE_STRUCT && result->size > 16;
#endif
	for (size_t i = 0; i < count; i++) {
		parameters[i].place = (struct place){ 0 };
		passing.is_unsure = passing.is_unsure || !place_one(&parameters[i], &used);
	}
}

struct place abi_place_of_word(size_t index)
{
	if (index < ARRAY_SIZE(integer_registers))
		return place_of_value(node_leaf(OP_REGISTER, integer_registers[index]));
	return place_in_memory(
		node_plus(node_leaf(OP_REGISTER, REGISTER_SP),
			  ENTRY_CFA_OFFSET + (index - ARRAY_SIZE(integer_registers)) * 8));
}

struct scope scope_of_words(size_t count)
{
	struct scope scope = { .parameter_count = count,
			       .is_untyped = true,
			       .result = type_integer(8, true) };

	for (size_t i = 0; i < count; i++)
		*vector_push(&scope.variables) =
			(struct variable){ intern_and_free(xasprintf("arg%zu", i)), scope.result };
	return scope;
}

struct scope scope_untyped(bool can_be_read)
{
	struct scope scope = scope_of_words(UNTYPED_ARGUMENTS);

	scope.has_more_arguments = can_be_read;
	if (can_be_read)
		abi_place_parameters(scope.variables.items, scope.parameter_count, scope.result);
	return scope;
}
