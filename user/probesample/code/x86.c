/* Describes an x86-64 instruction: the flow of every one, and the effects of the commonest. */
#include "lib/base/alloc.h"
#include "probesample/code/x86_encoding.h"

enum destination {
	TO_NOTHING,
	TO_REG,	   /* the ModRM byte's register */
	TO_RM,	   /* its other operand */
	TO_MEMORY, /* like TO_RM, but a register there is a vector register */
	TO_OPCODE, /* the register in the opcode's low bits */
	TO_RAX,
	TO_STACK,
	TO_MANY, /* both operands, %rax, %rcx, %rdx and %rdi: no more than that */
};

/* Bits for the values of ModRM's reg field, where that is part of the opcode. */
#define ONLY(extension) (1U << (extension))

/* Describes the opcodes that equal `opcode` under `mask`. The first match counts. */
struct form {
	uint16_t opcode, mask;
	enum destination destination;
	uint8_t extensions;
};

static const struct form integer_forms[] = {
	{ 0x38, 0xfff8, TO_NOTHING },		      /* cmp */
	{ 0x00, 0xffc6, TO_RM },		      /* add to xor */
	{ 0x02, 0xffc6, TO_REG },		      /* the same, the other way */
	{ 0x04, 0xffc6, TO_RAX },		      /* the same, with an immediate */
	{ 0x50, 0xfff8, TO_STACK },		      /* push */
	{ 0x63, 0xffff, TO_REG },		      /* movslq */
	{ 0x68, 0xfffd, TO_STACK },		      /* push */
	{ 0x69, 0xfffd, TO_REG },		      /* imul */
	{ 0x80, 0xfffc, TO_NOTHING, ONLY(7) },	      /* cmp */
	{ 0x80, 0xfffc, TO_RM },		      /* add to xor */
	{ 0x84, 0xfffe, TO_NOTHING },		      /* test */
	{ 0x86, 0xfffe, TO_MANY },		      /* xchg */
	{ 0x88, 0xfffe, TO_RM },		      /* mov */
	{ 0x8a, 0xfffe, TO_REG },		      /* mov */
	{ 0x8d, 0xffff, TO_REG },		      /* lea */
	{ 0x98, 0xffff, TO_RAX },		      /* cltq */
	{ 0xa8, 0xfffe, TO_NOTHING },		      /* test */
	{ 0xaa, 0xfffe, TO_MANY },		      /* stos */
	{ 0xb8, 0xfff8, TO_OPCODE },		      /* mov */
	{ 0xc0, 0xfffe, TO_RM },		      /* shifts */
	{ 0xc6, 0xfffe, TO_RM, ONLY(0) },	      /* mov */
	{ 0xd0, 0xfffc, TO_RM },		      /* shifts */
	{ 0xf6, 0xfffe, TO_NOTHING, ONLY(0) },	      /* test */
	{ 0xf6, 0xfffe, TO_RM, ONLY(2) | ONLY(3) },   /* not, neg */
	{ 0xf6, 0xfffe, TO_MANY, ONLY(4) | ONLY(5) }, /* mul, imul */
	{ 0xfe, 0xfffe, TO_RM, ONLY(0) | ONLY(1) },   /* inc, dec */
	{ 0xff, 0xffff, TO_STACK, ONLY(6) },	      /* push */
	{ MAP_0F | 0x40, 0xfff0, TO_REG },	      /* cmov */
	{ MAP_0F | 0x90, 0xfff0, TO_RM },	      /* setcc */
	{ MAP_0F | 0xaf, 0xffff, TO_REG },	      /* imul */
	{ MAP_0F | 0xb0, 0xfffe, TO_MANY },	      /* cmpxchg */
	{ MAP_0F | 0xb6, 0xfff6, TO_REG },	      /* movzx, movsx */
	{ MAP_0F | 0xc0, 0xfffe, TO_MANY },	      /* xadd */
	{ MAP_0F | 0xc8, 0xfff8, TO_OPCODE },	      /* bswap */
};

/* These mean the same with a VEX or EVEX prefix. Arithmetic is left out, since it can trap. */
static const struct form vector_forms[] = {
	{ MAP_0F | 0x10, 0xffff, TO_NOTHING }, /* movups */
	{ MAP_0F | 0x11, 0xffff, TO_MEMORY },  /* movups */
	{ MAP_0F | 0x28, 0xffff, TO_NOTHING }, /* movaps */
	{ MAP_0F | 0x29, 0xffff, TO_MEMORY },  /* movaps */
	{ MAP_0F | 0x54, 0xfffc, TO_NOTHING }, /* andps to xorps */
	{ MAP_0F | 0x60, 0xfff0, TO_NOTHING }, /* punpcklbw to movdqa */
	{ MAP_0F | 0x70, 0xffff, TO_NOTHING }, /* pshufd */
	{ MAP_0F | 0x74, 0xffff, TO_NOTHING }, /* pcmpeqb */
	{ MAP_0F | 0x7e, 0xffff, TO_RM },      /* movd; with f3 it is a load, and this overstates */
	{ MAP_0F | 0x7f, 0xffff, TO_MEMORY },  /* movdqa */
	{ MAP_0F | 0xd6, 0xffff, TO_MEMORY },  /* movq */
	{ MAP_0F | 0xd7, 0xffff, TO_REG },     /* pmovmskb */
	{ MAP_0F | 0xef, 0xffff, TO_NOTHING }, /* pxor */
	{ MAP_0F38 | 0x00, 0xffff, TO_NOTHING }, /* pshufb */
	{ MAP_0F38 | 0x58, 0xffde, TO_NOTHING }, /* vpbroadcast */
	{ MAP_0F38 | 0x7a, 0xffff, TO_NOTHING }, /* vpbroadcastb from an integer register */
	{ MAP_0F38 | 0x7c, 0xffff, TO_NOTHING }, /* vpbroadcastd, likewise */
};

static const struct form *find_form(const struct form *forms, size_t count,
				    const struct x86_fields *fields)
{
	for (size_t i = 0; i < count; i++)
		if ((fields->opcode & forms[i].mask) == forms[i].opcode &&
		    (!forms[i].extensions || (forms[i].extensions & ONLY(fields->reg & 7))))
			return &forms[i];
	return NULL;
}

static const struct form *form_of(const struct x86_fields *fields)
{
	return find_form(integer_forms, fields->is_vector ? 0 : ARRAY_SIZE(integer_forms), fields)
		       ?: find_form(vector_forms, ARRAY_SIZE(vector_forms), fields);
}

static uint64_t bit_of(unsigned int encoded, const struct x86_fields *fields)
{
	bool is_byte = fields->opcode < MAP_0F ? fields->has_modrm && !(fields->opcode & 1)
					       : (fields->opcode & 0xf0) == 0x90 ||
							 (fields->opcode & 0xff) == 0xb0 ||
							 (fields->opcode & 0xff) == 0xc0;

	/* Without REX, a byte operand's 4 to 7 are ah to bh. */
	return REGISTER_BIT(x86_dwarf_number(is_byte && !fields->rex ? encoded & 3 : encoded));
}

static bool is_nop(const struct x86_fields *fields)
{
	bool is_onto_itself = (fields->rex & REX_W) && fields->reg == fields->base;

	switch (fields->is_vector ? 0 : fields->opcode) {
	case 0x90:
		/* Those are xchg and pause. */
		return !(fields->rex & REX_B) && !fields->has_f3;
	case MAP_0F | 0x1f:
		return true;
	case 0x89:
		return is_onto_itself && fields->mod == 3;
	case 0x8d:
		return is_onto_itself && !fields->has_index && !fields->displacement &&
		       !fields->has_short_address;
	case 0xe9:
	case 0xeb:
		return !fields->immediate;
	default:
		return false;
	}
}

static bool is_endbr(const struct x86_fields *fields)
{
	return fields->opcode == (MAP_0F | 0x1e) && fields->has_f3 && fields->mod == 3 &&
	       fields->reg == 7 && fields->base == 2;
}

static bool may_fault(const struct x86_fields *fields)
{
	if (!fields->has_modrm || fields->mod == 3 || fields->opcode == 0x8d)
		return false;
	if (fields->has_index || fields->uses_gs || fields->has_short_address)
		return true;
	return !fields->uses_fs && fields->base != X86_RIP && fields->base != X86_RSP;
}

/* add or sub, of an immediate and %rsp. */
static bool moves_stack_pointer(const struct x86_fields *fields)
{
	return (fields->opcode == 0x81 || fields->opcode == 0x83) && (fields->rex & REX_W) &&
	       fields->mod == 3 && fields->base == X86_RSP && fields->immediate != INT32_MIN &&
	       ((fields->reg & 7) == 0 || (fields->reg & 7) == 5);
}

static bool adds_registers(const struct x86_fields *fields)
{
	if (fields->opcode == 0x8d)
		return fields->has_index && fields->base < X86_RIP;
	return (fields->opcode == 0x01 || fields->opcode == 0x03) && fields->mod == 3;
}

static void add_many_effects(struct effects *effects, const struct x86_fields *fields)
{
	const uint64_t rax_rdx_rcx_rdi = 0x27;
	bool is_multiplication = (fields->opcode & ~1U) == 0xf6;

	effects->written_registers = rax_rdx_rcx_rdi;
	effects->writes_memory = fields->mod != 3;
	effects->may_fault |= !fields->has_modrm;
	if (fields->has_modrm && !is_multiplication)
		effects->written_registers |= bit_of(fields->reg, fields) |
					      (fields->mod == 3 ? bit_of(fields->base, fields) : 0);
}

static struct effects effects_of(const struct x86_fields *fields)
{
	const struct form *form = form_of(fields);
	struct effects effects = { true, .may_fault = may_fault(fields),
				   .adds_registers = adds_registers(fields) };
	enum destination to = form ? form->destination : TO_NOTHING;

	if (is_nop(fields) || is_endbr(fields))
		return (struct effects){ true };
	if (!form)
		return (struct effects){ false };
	effects.writes_memory =
		to == TO_STACK || ((to == TO_RM || to == TO_MEMORY) && fields->mod != 3);
	if (moves_stack_pointer(fields))
		effects.stack_change =
			(int32_t)(fields->reg & 7 ? -fields->immediate : fields->immediate);
	else if (to == TO_STACK)
		effects.stack_change = fields->is_16bit && !(fields->rex & REX_W) ? -2 : -8;
	else if (to == TO_REG)
		effects.written_registers = bit_of(fields->reg, fields);
	else if (to == TO_RM && fields->mod == 3)
		effects.written_registers = bit_of(fields->base, fields);
	else if (to == TO_OPCODE)
		effects.written_registers =
			bit_of((fields->opcode & 7) | (fields->rex & REX_B ? 8 : 0), fields);
	else if (to == TO_RAX)
		effects.written_registers = bit_of(0, fields);
	else if (to == TO_MANY)
		add_many_effects(&effects, fields);
	return effects;
}

static enum flow flow_of(const struct x86_fields *fields)
{
	static const enum flow group_five[8] = { [2] = FLOW_CALL, FLOW_CALL, FLOW_JUMP, FLOW_JUMP };

	if (fields->is_vector)
		return FLOW_NEXT;
	/* The others are loop and jrcxz; and xbegin, whose target runs after an abort. */
	if (x86_is_conditional_jump(fields->opcode) || (fields->opcode & ~3U) == 0xe0 ||
	    (fields->opcode == 0xc7 && (fields->reg & 7) == 7))
		return FLOW_BRANCH;
	switch (fields->opcode) {
	case 0xe8:
		return FLOW_CALL;
	case 0xe9:
	case 0xeb:
	/* lret, iret, sysret and sysexit go to an unknown place, as an indirect jump does. */
	case 0xca:
	case 0xcb:
	case 0xcf:
	case MAP_0F | 0x07:
	case MAP_0F | 0x35:
		return FLOW_JUMP;
	case 0xc2:
	case 0xc3:
		return FLOW_RETURN;
	case 0xcc:
	case 0xf4:
	case MAP_0F | 0x0b:
	case MAP_0F | 0xb9:
	case MAP_0F | 0xff:
		return FLOW_TRAP;
	case 0xff:
		return group_five[fields->reg & 7];
	default:
		return FLOW_NEXT;
	}
}

/* syscall, sysenter and int. */
static bool is_system_call(const struct x86_fields *fields)
{
	return !fields->is_vector && (fields->opcode == (MAP_0F | 0x05) ||
				      fields->opcode == (MAP_0F | 0x34) || fields->opcode == 0xcd);
}

static void find_addresses(struct instruction *instruction, const struct x86_fields *fields)
{
	bool is_relative = x86_is_conditional_jump(fields->opcode) || fields->opcode >> 4 == 0xe ||
			   fields->opcode == 0xc7;

	if (fields->has_modrm && fields->base == X86_RIP)
		instruction->operand_address =
			instruction_end(instruction) + (uint64_t)fields->displacement;
	else if (fields->has_index && fields->base == X86_NO_BASE)
		instruction->operand_address = (uint64_t)fields->displacement;
	if (instruction->flow < FLOW_CALL || instruction->flow > FLOW_BRANCH)
		return;
	instruction->is_indirect = !is_relative;
	if (is_relative)
		instruction->target = instruction_end(instruction) + (uint64_t)fields->immediate;
	else if (fields->mod == 3)
		instruction->target_register = x86_dwarf_number(fields->base);
}

/* mov or push, from a register plus an offset. */
static bool loads_word(const struct x86_fields *fields)
{
	if (fields->is_vector || fields->mod == 3 || fields->has_index || fields->base >= X86_RIP)
		return false;
	return fields->opcode == 0x8b ? fields->rex & REX_W
				      : fields->opcode == 0xff && (fields->reg & 7) == 6;
}

bool x86_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *instruction)
{
	struct x86_fields fields;

	if (!x86_split(code, size, &fields))
		return false;
	*instruction = (struct instruction){
		.address = address,
		.effects = effects_of(&fields),
		.flow = flow_of(&fields),
		.length = (uint8_t)fields.length,
		.target_register = NO_REGISTER,
		.load_base =
			(int8_t)(loads_word(&fields) ? x86_dwarf_number(fields.base) : NO_REGISTER),
		.load_offset = (int32_t)fields.displacement,
		.is_indexed = fields.has_index,
		.is_nop = is_nop(&fields),
		.starts_with_lock = code[0] == 0xf0,
		.handling = x86_handling(&fields),
		.is_system_call = is_system_call(&fields),
	};
	find_addresses(instruction, &fields);
	return true;
}
