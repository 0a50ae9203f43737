/* Lifts the arm64 instructions with which compilers move, compare and choose integers. */
#include <string.h>

#include "probesample/code/arm64_encoding.h"
#include "probesample/code/lift.h"

static unsigned int size_of(uint32_t word)
{
	return word >> 31 ? 8 : 4;
}

static struct location or_stack_pointer(uint32_t word, unsigned int low)
{
	return location_of_register((int)field(word, low, 5), size_of(word));
}

static struct location source(uint32_t word, unsigned int low)
{
	return field(word, low, 5) == REGISTER_31 ? location_of_constant(0)
						  : or_stack_pointer(word, low);
}

static struct location destination(uint32_t word)
{
	return field(word, 0, 5) == REGISTER_31 ? location_of_nothing(size_of(word))
						: or_stack_pointer(word, 0);
}

static struct location scratch(uint32_t word)
{
	return location_of_register(SCRATCH_REGISTER, size_of(word));
}

static unsigned int condition_of(uint32_t encoded)
{
	static const unsigned int conditions[] = {
		CONDITION_EQUAL,
		CONDITION_BELOW + 1,
		CONDITION_NEGATIVE,
		CONDITION_OVERFLOW,
		CONDITION_BELOW_OR_EQUAL + 1,
		CONDITION_LESS + 1,
		CONDITION_LESS_OR_EQUAL + 1,
	};

	return encoded >= 14 ? CONDITION_ALWAYS : conditions[encoded >> 1] ^ (encoded & 1);
}

/* A rotated run of ones, repeated to fill the word. */
static int64_t logical_immediate(uint32_t word)
{
	uint32_t ones = field(word, 10, 6), lengths = field(word, 22, 1) << 6 | (~ones & 63) | 1;
	unsigned int width = 1U << (31 - __builtin_clz(lengths));
	unsigned int rotation = field(word, 16, 6) % width;
	uint64_t bits = 0;

	for (unsigned int i = 0; i < 64; i++)
		bits |= (uint64_t)((i + rotation) % width <= ones % width) << i;
	return (int64_t)bits;
}

/* add, sub, and the four logical operations, once their second operand is known. */
static void lift_arithmetic(struct lifted *lifted, uint32_t word, bool is_logical,
			    struct location b)
{
	static const enum operation_kind logical[] = { OPERATION_AND, OPERATION_OR, OPERATION_XOR,
						       OPERATION_AND };
	bool has_immediate = field(word, 28, 1);
	bool sets_flags = is_logical ? field(word, 29, 2) == 3 : field(word, 29, 1);
	struct location to = has_immediate && !sets_flags ? or_stack_pointer(word, 0)
							  : destination(word),
			a = has_immediate && !is_logical ? or_stack_pointer(word, 5)
							 : source(word, 5);
	enum operation_kind kind = is_logical		? logical[field(word, 29, 2)]
				   : field(word, 30, 1) ? OPERATION_SUBTRACT
							: OPERATION_ADD;

	if (kind == OPERATION_OR && a.kind == LOCATION_CONSTANT)
		lifted_move(lifted, to, b);
	else
		lifted_add(lifted, kind, to, a, b)->sets_flags = sets_flags;
}

static void lift_shifted_register(struct lifted *lifted, uint32_t word)
{
	bool is_logical = !field(word, 24, 1);
	struct location b = source(word, 16);

	if (field(word, 10, 6)) {
		/* The fourth kind is a rotation. */
		lifted_add(lifted, OPERATION_SHIFT_LEFT + field(word, 22, 2) % 3, scratch(word), b,
			   field(word, 22, 2) == 3 ? location_of_nothing(8)
						   : location_of_constant(field(word, 10, 6)));
		b = scratch(word);
	}
	if (field(word, 21, 1)) {
		lifted_add(lifted, OPERATION_XOR, scratch(word), b, location_of_constant(-1));
		b = scratch(word);
	}
	lift_arithmetic(lifted, word, is_logical, b);
}

/* movn, movz and movk */
static void lift_wide_move(struct lifted *lifted, uint32_t word)
{
	unsigned int shift = 16 * field(word, 21, 2);
	int64_t number = (int64_t)((uint64_t)field(word, 5, 16) << shift);

	if (field(word, 29, 2) != 3) {
		lifted_move(lifted, destination(word),
			    location_of_constant(field(word, 30, 1) ? number : ~number));
		return;
	}
	lifted_add(lifted, OPERATION_AND, scratch(word), source(word, 0),
		   location_of_constant((int64_t) ~(UINT64_C(0xffff) << shift)));
	lifted_add(lifted, OPERATION_OR, destination(word), scratch(word),
		   location_of_constant(number));
}

/* sbfm and ubfm, which are also the shifts and the extensions. */
static void lift_bit_field(struct lifted *lifted, uint32_t word)
{
	int64_t top = field(word, 10, 6), rotation = field(word, 16, 6),
		unused = 8 * (int64_t)size_of(word) - 1 - top;
	struct location from = source(word, 5);

	from.is_signed = !field(word, 30, 1);
	if (!rotation && (top == 7 || top == 15 || top == 31)) {
		from.size = (unsigned int)(top + 1) / 8;
		lifted_move(lifted, destination(word), from);
		return;
	}
	lifted_add(lifted, OPERATION_SHIFT_LEFT, scratch(word), from, location_of_constant(unused));
	lifted_add(lifted, OPERATION_SHIFT_RIGHT + from.is_signed, destination(word), scratch(word),
		   location_of_constant(top >= rotation ? unused + rotation : rotation - 1 - top));
}

/* csel, csinc, csinv and csneg */
static void lift_selection(struct lifted *lifted, uint32_t word)
{
	struct location otherwise = source(word, 16);

	if (field(word, 30, 1)) {
		lifted_add(lifted, OPERATION_XOR, scratch(word), otherwise,
			   location_of_constant(-1));
		otherwise = scratch(word);
	}
	if (field(word, 10, 1)) {
		lifted_add(lifted, OPERATION_ADD, scratch(word), otherwise,
			   location_of_constant(1));
		otherwise = scratch(word);
	}
	lifted->condition = condition_of(field(word, 12, 4));
	lifted_add(lifted, OPERATION_SELECT, destination(word), source(word, 5), otherwise);
}

static void lift_conditional_comparison(struct lifted *lifted, uint32_t word)
{
	lifted->condition = condition_of(field(word, 12, 4));
	lifted->flags_otherwise = (struct flags){ true, field(word, 2, 1), field(word, 3, 1),
						  !field(word, 1, 1), field(word, 0, 1) };
	lifted_add(lifted, field(word, 30, 1) ? OPERATION_SUBTRACT : OPERATION_ADD,
		   location_of_nothing(size_of(word)), source(word, 5),
		   field(word, 11, 1) ? location_of_constant(field(word, 16, 5)) : source(word, 16))
		->sets_flags = true;
}

static void lift_transfer(struct lifted *lifted, uint32_t word, unsigned int low, bool is_load,
			  struct location memory)
{
	bool is_followed = !field(word, 26, 1) && field(word, low, 5) != REGISTER_31;
	/* A load that extends the sign can leave a register's upper half clear. */
	struct location value = location_of_register(
		(int)field(word, low, 5), memory.is_signed && field(word, 22, 1) ? 4 : 8);

	if (is_load)
		lifted_move(lifted, is_followed ? value : location_of_nothing(8), memory);
	else
		lifted_move(lifted, memory,
			    is_followed		 ? value
			    : field(word, 26, 1) ? location_of_nothing(8)
						 : location_of_constant(0));
}

/* The loads and stores whose effects the decoder knows. */
static void lift_access(struct lifted *lifted, uint32_t word, bool is_indexed)
{
	bool is_pair = !field(word, 28, 1), is_vector = field(word, 26, 1);
	bool is_load = field(word, 22, is_pair || is_vector ? 1 : 2),
	     is_scaled = field(word, 24, 1);
	unsigned int size = is_pair ? 4U << (is_vector ? field(word, 30, 2) : word >> 31)
			    : is_vector && field(word, 23, 1) ? 16
							      : 1U << field(word, 30, 2);
	int64_t offset = is_pair     ? signed_field(word, 15, 7) * size
			 : is_scaled ? (int64_t)field(word, 10, 12) * size
				     : signed_field(word, 12, 9);
	bool writes_back = is_pair ? field(word, 23, 1) : !is_scaled && field(word, 10, 1);
	bool is_post_indexed = writes_back && !field(word, is_pair ? 24 : 11, 1);
	struct location base = location_of_register((int)field(word, 5, 5), 8),
			memory = { LOCATION_MEMORY, is_indexed ? NO_REGISTER : base.base,
				   is_post_indexed ? 0 : offset, size,
				   !is_pair && !is_vector && field(word, 23, 1) };

	lifted->read_registers =
		REGISTER_BIT(base.base) | (is_indexed ? REGISTER_BIT(field(word, 16, 5)) : 0);
	lift_transfer(lifted, word, 0, is_load, memory);
	memory.number += size;
	if (is_pair)
		lift_transfer(lifted, word, 10, is_load, memory);
	if (writes_back)
		lifted_add(lifted, OPERATION_ADD, base, base, location_of_constant(offset));
}

static void lift_branch(struct lifted *lifted, uint32_t word)
{
	bool tests_bit = field(word, 25, 1);

	lifted->condition = condition_of(field(word, 0, 4));
	if (field(word, 30, 1))
		return;
	lifted->condition = CONDITION_EQUAL + field(word, 24, 1);
	lifted->restores_flags = true;
	lifted_add(lifted, OPERATION_AND, location_of_nothing(size_of(word)), source(word, 0),
		   location_of_constant(tests_bit ? (int64_t)(UINT64_C(1) << (word >> 31 << 5 |
									      field(word, 19, 5)))
						  : -1))
		->sets_flags = true;
}

static void lift_other(struct lifted *lifted, uint32_t word, const struct instruction *instruction)
{
	bool is_simd = (word & 0x0e000000) == 0x0e000000;
	/* Conversions between floating point and integers; and dup, ins and umov. */
	bool has_integer =
		!is_simd || (word & 0x5f20fc00) == 0x1e200000 || (word & 0x9fe08400) == 0x0e000400;
	bool is_system = (word & 0x1c000000) == 0x14000000;

	lifted->clobbers_flags = !instruction->effects.are_known ||
				 ((word & 0x0e000000) == 0x0a000000 && field(word, 29, 1));
	if (!has_integer)
		return;
	if (!is_system && !instruction->operand_address)
		lifted->read_registers = REGISTER_BIT(field(word, 5, 5)) |
					 (is_simd ? 0 : REGISTER_BIT(field(word, 16, 5)));
	if (instruction->effects.are_known)
		lifted->clobbered_registers = instruction->effects.written_registers;
	else if (instruction->is_system_call)
		lifted->clobbered_registers = REGISTER_BIT(0);
	else
		lifted->clobbered_registers =
			(REGISTER_BIT(field(word, 0, 5)) |
			 (is_system || is_simd ? 0 : REGISTER_BIT(field(word, 16, 5)))) &
			~REGISTER_BIT(REGISTER_31);
}

struct lifted arm64_lift(const uint8_t *bytes, const struct instruction *instruction)
{
	struct lifted lifted = { .inverts_carry = true };
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	if (instruction->flow == FLOW_BRANCH)
		lift_branch(&lifted, word);
	else if (instruction->flow != FLOW_NEXT)
		lifted.read_registers =
			instruction->is_indirect ? REGISTER_BIT(field(word, 5, 5)) : 0;
	else if ((word & 0x1f800000) == 0x11000000)
		lift_arithmetic(
			&lifted, word, false,
			location_of_constant(field(word, 10, 12) << 12 * field(word, 22, 1)));
	else if ((word & 0x1f800000) == 0x12000000)
		lift_arithmetic(&lifted, word, true, location_of_constant(logical_immediate(word)));
	else if ((word & 0x1f800000) == 0x12800000)
		lift_wide_move(&lifted, word);
	else if ((word & 0x3f800000) == 0x13000000)
		lift_bit_field(&lifted, word);
	else if ((word & 0x1f000000) == 0x0a000000 || (word & 0x1f200000) == 0x0b000000)
		lift_shifted_register(&lifted, word);
	else if ((word & 0x3fe00000) == 0x1a800000)
		lift_selection(&lifted, word);
	else if ((word & 0x3fe00000) == 0x3a400000)
		lift_conditional_comparison(&lifted, word);
	else if ((word & 0x0a000000) == 0x08000000 && instruction->effects.are_known)
		lift_access(&lifted, word, instruction->is_indexed);
	else
		lift_other(&lifted, word, instruction);
	return lifted;
}
