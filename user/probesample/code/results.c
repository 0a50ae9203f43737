/* Follows the few kinds of x86 instruction that compilers put after a call. */
#include "probesample/code/results.h"

#include "probesample/code/x86_encoding.h"

#define MOST_INSTRUCTIONS 12

enum use {
	USE_NONE,
	USE_OVERWRITES,
	USE_MAY_READ,
};

/* rax is register 0. Any memory operand but one that is based on another register may read it. */
static enum use use_by(const struct x86_fields *fields)
{
	unsigned int opcode = fields->opcode, in_opcode = (opcode & 7) | (fields->rex & REX_B) << 3;

	if (fields->is_vector || fields->is_16bit || fields->has_index ||
	    (fields->has_modrm && fields->mod != 3 && !fields->base))
		return USE_MAY_READ;
	if (opcode >> 3 == 0x58 >> 3 || opcode >> 3 == 0xb8 >> 3)
		return in_opcode ? USE_NONE : USE_OVERWRITES;
	/* mov to a register, movsxd and lea */
	if (opcode == 0x8b || opcode == 0x63 || opcode == 0x8d)
		return !fields->base ? USE_MAY_READ : fields->reg ? USE_NONE : USE_OVERWRITES;
	if (opcode == 0x89)
		return !fields->reg ? USE_MAY_READ : fields->base ? USE_NONE : USE_OVERWRITES;
	if (opcode == 0x31 && fields->mod == 3 && fields->reg == fields->base)
		return fields->reg ? USE_NONE : USE_OVERWRITES;
	return (opcode == 0x83 || opcode == 0x81 || opcode == 0xc7) && fields->base ? USE_NONE
										    : USE_MAY_READ;
}

bool call_discards_result(const struct code *code, const struct function *function,
			  const struct instruction *call)
{
	const struct instruction *next = function_instruction_at(function, instruction_end(call));
	uint8_t bytes[LONGEST_INSTRUCTION];
	struct x86_fields fields;
	enum use use = USE_NONE;

	/* Go passes its first argument in rax. */
	if (code->decode != x86_decode || code->is_go)
		return false;
	for (int i = 0; i < MOST_INSTRUCTIONS && next && use == USE_NONE; i++) {
		if (next->flow == FLOW_CALL)
			return !next->is_indirect;
		if (next->flow == FLOW_JUMP && !next->is_indirect) {
			next = function_instruction_at(function, next->target);
			continue;
		}
		if (next->flow != FLOW_NEXT ||
		    !code->read(code, next->address, bytes, next->length) ||
		    !x86_split(bytes, next->length, &fields))
			return false;
		use = next->is_nop ? USE_NONE : use_by(&fields);
		next = function_instruction_at(function, instruction_end(next));
	}
	return use == USE_OVERWRITES;
}
