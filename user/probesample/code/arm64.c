/*
 * Describes an arm64 instruction: the flow of every one, and the effects of the commonest. The
 * classes are those of the Arm Architecture Reference Manual's "A64 instruction set encoding".
 *
 * A class is marked as stepped only if it does the same at another address, and after a trap. That
 * leaves out system instructions, exclusives, the copy and set instructions, SVE and SME.
 */
#include <string.h>

#include "probesample/code/arm64_encoding.h"
#include "probesample/code/instruction.h"

#define LINK_REGISTER 30

static uint64_t relative(const struct instruction *instruction, uint32_t word, unsigned int low,
			 unsigned int bits)
{
	return instruction->address + (uint64_t)(signed_field(word, low, bits) * 4);
}

static uint64_t bit_unless_zero_register(uint32_t number)
{
	return number == REGISTER_31 ? 0 : REGISTER_BIT(number);
}

/* br, blr, ret, eret, and their forms with pointer authentication, which uprobes refuse. */
static void decode_register_branch(struct instruction *instruction, uint32_t word)
{
	uint32_t kind = field(word, 21, 3);

	instruction->flow = kind == 1 ? FLOW_CALL : kind == 2 ? FLOW_RETURN : FLOW_JUMP;
	instruction->is_indirect = kind != 2;
	if (kind < 2)
		instruction->target_register = (int8_t)field(word, 5, 5);
	instruction->handling = kind > 2 || field(word, 10, 6) ? UPROBE_UNSAFE : UPROBE_EMULATED;
}

static bool decode_branch(struct instruction *instruction, uint32_t word)
{
	instruction->handling = UPROBE_EMULATED;
	instruction->flow = FLOW_BRANCH;
	if ((word & 0x7c000000) == 0x14000000) {
		instruction->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		instruction->target = relative(instruction, word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
		/* b.cond, cbz and cbnz; and bc.cond, which uprobes refuse. */
		instruction->target = relative(instruction, word, 5, 19);
		if ((word & 0xff000010) == 0x54000010)
			instruction->handling = UPROBE_UNSAFE;
	} else if ((word & 0x7e000000) == 0x36000000) {
		/* tbz and tbnz */
		instruction->target = relative(instruction, word, 5, 14);
	} else if ((word & 0xfe1f0000) == 0xd61f0000) {
		decode_register_branch(instruction, word);
	} else {
		instruction->flow = FLOW_NEXT;
		instruction->handling = UPROBE_UNSAFE;
		return false;
	}
	return true;
}

static void decode_system(struct instruction *instruction, uint32_t word)
{
	bool is_bti = (word & 0xffffff3f) == 0xd503241f;

	instruction->is_nop = word == 0xd503201f;
	instruction->is_system_call = (word & 0xffe0001f) == 0xd4000001;
	if ((word & 0xffe0001f) == 0xd4200000 || (word & 0xffe0001f) == 0xd4400000) {
		instruction->flow = FLOW_TRAP;
		return;
	}
	/* The last are dmb, dsb and isb. */
	if (instruction->is_nop || is_bti ||
	    ((word & 0xfffff09f) == 0xd503309f && (word & 0x60) != 0x60))
		instruction->effects = (struct effects){ true };
	/* paciasp and pacibsp */
	else if (word == 0xd503233f || word == 0xd503237f)
		instruction->effects =
			(struct effects){ true, .written_registers = REGISTER_BIT(LINK_REGISTER) };
	/* mrs from the thread pointer */
	else if ((word & ~31U) == 0xd53bd040)
		instruction->effects =
			(struct effects){ true, .written_registers =
							bit_unless_zero_register(word & 31) };
}

static void decode_immediate_arithmetic(struct instruction *instruction, uint32_t word)
{
	struct effects *effects = &instruction->effects;
	uint32_t class = field(word, 23, 3), to = word & 31;
	bool can_write_sp =
		(class == 2 && !field(word, 29, 1)) || (class == 4 && field(word, 29, 2) != 3);

	/* Class 3 works on memory tags. */
	effects->are_known = class != 3;
	effects->written_registers = can_write_sp ? REGISTER_BIT(to) : bit_unless_zero_register(to);
	if (class < 2) {
		int64_t distance = signed_field(word, 5, 19) * 4 + field(word, 29, 2);
		bool is_page = word >> 31;

		/* adr and adrp */
		instruction->handling = UPROBE_EMULATED;
		instruction->operand_address = is_page ? (instruction->address & ~UINT64_C(0xfff)) +
								 (uint64_t)distance * 4096
						       : instruction->address + (uint64_t)distance;
	} else if ((word & 0xbf8003ff) == 0x910003ff) {
		int32_t change = (int32_t)(field(word, 10, 12) << (12 * field(word, 22, 1)));

		/* add or sub, from sp to sp */
		effects->written_registers = 0;
		effects->stack_change = field(word, 30, 1) ? -change : change;
	}
}

static void decode_register_arithmetic(struct instruction *instruction, uint32_t word)
{
	bool can_write_sp = (word & 0x3f200000) == 0x0b200000;
	bool is_conditional_compare = (word & 0x1fe00000) == 0x1a400000;

	/*
	 * Leaves out pointer authentication and memory tags, which share a class with div and clz.
	 */
	instruction->effects = (struct effects){
		.are_known = (word & 0x1fe00000) != 0x1ac00000 ||
			     (!field(word, 16, 5) && field(word, 30, 1)) ||
			     (!field(word, 30, 1) && (field(word, 10, 6) & 0x3a)),
		.adds_registers = (word & 0xff000000) == 0x8b000000,
		.written_registers = is_conditional_compare ? 0
				     : can_write_sp	    ? REGISTER_BIT(word & 31)
							    : bit_unless_zero_register(word & 31),
	};
}

/* `is_load` is false for a store. A nonzero `step` is added to the base register. */
static struct effects effects_of_access(uint32_t word, bool is_load, uint64_t loaded, int64_t step)
{
	uint32_t base = field(word, 5, 5);
	struct effects effects = { true, !is_load, base != REGISTER_31 };

	if (is_load && !field(word, 26, 1))
		effects.written_registers = loaded;
	if (base == REGISTER_31)
		effects.stack_change = (int32_t)step;
	else if (step)
		effects.written_registers |= REGISTER_BIT(base);
	return effects;
}

static void decode_access(struct instruction *instruction, uint32_t word)
{
	uint64_t first = bit_unless_zero_register(word & 31);
	bool is_vector = field(word, 26, 1), is_load = field(word, 22, is_vector ? 1 : 2);

	if ((word & 0x3b000000) == 0x18000000) {
		/*
		 * A literal. Before Linux 6.12 (commit acc450aa0709), simulate_ldr_literal() read
		 * the user's address as a kernel one.
		 */
		instruction->operand_address = relative(instruction, word, 5, 19);
	} else if ((word & 0x3f800000) == 0x08000000) {
		/* Exclusives; and casp, which has a pair's bit but not its size. */
		bool is_exclusive = !field(word, 21, 1) || word >> 31;

		instruction->is_exclusive_load = is_exclusive && field(word, 22, 1);
		instruction->is_exclusive_store = is_exclusive && !field(word, 22, 1);
	} else if ((word & 0x3f800000) == 0x08800000 || (word & 0x3f200c00) == 0x38200000 ||
		   (word & 0xbe000000) == 0x0c000000) {
		/* ldar, stlr and cas; atomic operations; and ld1 to st4. */
		instruction->handling = UPROBE_STEPPED;
	} else if ((word & 0x3a000000) == 0x28000000 && field(word, 30, 2) != 3 &&
		   (is_vector || !field(word, 30, 1))) {
		/* ldp and stp */
		int64_t size = INT64_C(4) << (is_vector ? field(word, 30, 2) : word >> 31);

		instruction->effects = effects_of_access(
			word, field(word, 22, 1),
			first | bit_unless_zero_register(field(word, 10, 5)),
			field(word, 23, 1) ? signed_field(word, 15, 7) * size : 0);
	} else if ((word & 0x3b000000) == 0x39000000) {
		instruction->effects = effects_of_access(word, is_load, first, 0);
	} else if ((word & 0x3b200000) == 0x38000000) {
		instruction->effects = effects_of_access(
			word, is_load, first, field(word, 10, 1) ? signed_field(word, 12, 9) : 0);
	} else if ((word & 0x3b200c00) == 0x38200800) {
		instruction->effects = effects_of_access(word, is_load, first, 0);
		instruction->effects.may_fault = instruction->is_indexed = true;
	}
}

bool arm64_decode(const uint8_t *code, size_t size, uint64_t address,
		  struct instruction *instruction)
{
	uint32_t word;

	if (size < sizeof(word) || address % sizeof(word))
		return false;
	memcpy(&word, code, sizeof(word));
	*instruction =
		(struct instruction){ address, .length = sizeof(word),
				      .target_register = NO_REGISTER, .load_base = NO_REGISTER };
	if (word >> 16 == 0) {
		instruction->flow = FLOW_TRAP;
	} else if ((word & 0x1c000000) == 0x14000000) {
		if (!decode_branch(instruction, word))
			decode_system(instruction, word);
	} else if ((word & 0x1c000000) == 0x10000000) {
		decode_immediate_arithmetic(instruction, word);
	} else if ((word & 0x0e000000) == 0x0a000000) {
		decode_register_arithmetic(instruction, word);
	} else if ((word & 0x0a000000) == 0x08000000) {
		decode_access(instruction, word);
	} else if ((word & 0x0e000000) == 0x0e000000) {
		/* Floating point and Advanced SIMD. */
		instruction->handling = UPROBE_STEPPED;
	}
	if (instruction->effects.are_known && instruction->handling == UPROBE_UNSAFE)
		instruction->handling = UPROBE_STEPPED;
	/* Every word has the same length, so even an undefined one hides no boundary. */
	return true;
}
