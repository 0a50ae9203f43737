/* A table-driven partial decoder: prefixes, REX, opcode, ModRM, displacement and immediate. */
#include "probesample/sites/x86.h"

#include <string.h>

#define TWO_BYTE 0x0f00
#define REX_B 1U
#define REX_X 2U
#define REX_R 4U
#define REX_W 8U
#define STACK_POINTER 4

enum destination {
	TO_NOTHING,
	TO_REG,	   /* the ModRM byte's register */
	TO_RM,	   /* its other operand */
	TO_MEMORY, /* like TO_RM, but a register there is a vector register */
	TO_OPCODE, /* the register in the opcode's low bits */
	TO_STACK,
	TO_BRANCH,
};

enum immediate {
	NO_IMMEDIATE,
	ONE_BYTE,
	FOUR_BYTES,
	/* Both are 2 bytes with the prefix 0x66, else 4. REGISTER_SIZED is 8 with REX.W. */
	OPERAND_SIZED,
	REGISTER_SIZED,
};

/* Describes the opcodes that equal `opcode` under `mask`. The first match counts. */
static const struct form {
	uint16_t opcode, mask;
	enum destination destination;
	bool has_modrm;
	enum immediate immediate;
} forms[] = {
	{ 0x38, 0xfffc, TO_NOTHING, true },		    /* cmp */
	{ 0x00, 0xffc6, TO_RM, true },			    /* add to xor */
	{ 0x02, 0xffc6, TO_REG, true },			    /* the same, the other way */
	{ 0x50, 0xfff8, TO_STACK },			    /* push */
	{ 0x63, 0xffff, TO_REG, true },			    /* movslq */
	{ 0x70, 0xfff0, TO_BRANCH, false, ONE_BYTE },	    /* jcc */
	{ 0x80, 0xffff, TO_RM, true, ONE_BYTE },	    /* add to cmp */
	{ 0x81, 0xffff, TO_RM, true, OPERAND_SIZED },	    /* the same */
	{ 0x83, 0xffff, TO_RM, true, ONE_BYTE },	    /* the same */
	{ 0x84, 0xfffe, TO_NOTHING, true },		    /* test */
	{ 0x88, 0xfffe, TO_RM, true },			    /* mov */
	{ 0x8a, 0xfffe, TO_REG, true },			    /* mov */
	{ 0x8d, 0xffff, TO_REG, true },			    /* lea */
	{ 0x90, 0xffff, TO_NOTHING },			    /* nop */
	{ 0xb8, 0xfff8, TO_OPCODE, false, REGISTER_SIZED }, /* mov */
	{ 0xc0, 0xfffe, TO_RM, true, ONE_BYTE },	    /* shifts */
	{ 0xc6, 0xffff, TO_RM, true, ONE_BYTE },	    /* mov */
	{ 0xc7, 0xffff, TO_RM, true, OPERAND_SIZED },	    /* mov */
	{ 0xd0, 0xfffc, TO_RM, true },			    /* shifts */
	{ 0xe8, 0xfffe, TO_BRANCH, false, FOUR_BYTES },	    /* call, jmp */
	{ 0xeb, 0xffff, TO_BRANCH, false, ONE_BYTE },	    /* jmp */
	{ 0x0f10, 0xffff, TO_NOTHING, true },		    /* movups */
	{ 0x0f11, 0xffff, TO_MEMORY, true },		    /* movups */
	{ 0x0f1f, 0xffff, TO_NOTHING, true },		    /* nop */
	{ 0x0f28, 0xffff, TO_NOTHING, true },		    /* movaps */
	{ 0x0f29, 0xffff, TO_MEMORY, true },		    /* movaps */
	{ 0x0f40, 0xfff0, TO_REG, true },		    /* cmov */
	{ 0x0f6e, 0xfffe, TO_NOTHING, true },		    /* movd, movdqa */
	{ 0x0f80, 0xfff0, TO_BRANCH, false, FOUR_BYTES },   /* jcc */
	{ 0x0faf, 0xffff, TO_REG, true },		    /* imul */
	{ 0x0fb6, 0xfff6, TO_REG, true },		    /* movzx, movsx */
	{ 0x0fef, 0xffff, TO_NOTHING, true },		    /* pxor */
};

struct fields {
	bool is_16bit, repeats;
	unsigned int rex, opcode;
	/* `reg` and `base` have REX's bits. With `mod` 3, `base` is the operand itself. */
	unsigned int mod, reg, base;
	bool has_index, has_displacement, has_immediate;
};

static bool is_prefix(uint8_t byte)
{
	return byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\xf2\xf3", (char)byte);
}

static const struct form *form_of(unsigned int opcode)
{
	for (size_t i = 0; i < sizeof(forms) / sizeof(forms[0]); i++)
		if ((opcode & forms[i].mask) == forms[i].opcode)
			return &forms[i];
	return NULL;
}

/* Advances past `count` bytes, and returns whether any of them is nonzero. */
static bool skip_bytes(const uint8_t **next, size_t count)
{
	uint8_t any = 0;

	while (count--)
		any |= *(*next)++;
	return any;
}

static void read_operands(const uint8_t **next, struct fields *fields)
{
	unsigned int modrm = *(*next)++, base = modrm & 7;

	fields->mod = modrm >> 6;
	fields->reg = (modrm >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
	if (fields->mod != 3 && base == STACK_POINTER) {
		unsigned int sib = *(*next)++;

		base = sib & 7;
		fields->has_index = (sib >> 3 & 7) != STACK_POINTER || (fields->rex & REX_X);
	}
	fields->base = base | (fields->rex & REX_B ? 8 : 0);
	if (fields->mod == 1)
		fields->has_displacement = skip_bytes(next, 1);
	else if (fields->mod == 2 || (!fields->mod && base == 5))
		fields->has_displacement = skip_bytes(next, 4);
}

static size_t immediate_size(enum immediate immediate, const struct fields *fields)
{
	if (immediate == REGISTER_SIZED && (fields->rex & REX_W))
		return 8;
	if (immediate >= OPERAND_SIZED)
		return fields->is_16bit && !(fields->rex & REX_W) ? 2 : 4;
	return immediate == FOUR_BYTES ? 4 : immediate == ONE_BYTE;
}

/* Whether a prefix or ModRM's reg field makes the opcode mean something other than its form. */
static bool is_other_instruction(const struct form *form, const struct fields *fields)
{
	if (fields->opcode == 0x90)
		return (fields->rex & REX_B) || fields->repeats;
	if (fields->opcode == 0xc6 || fields->opcode == 0xc7)
		return (fields->reg & 7) != 0;
	/* Vendors differ on a branch with this prefix. */
	return form->destination == TO_BRANCH && fields->is_16bit && form->immediate == FOUR_BYTES;
}

static bool is_nop(const struct fields *fields)
{
	bool is_onto_itself = (fields->rex & REX_W) && fields->reg == fields->base;

	switch (fields->opcode) {
	case 0x90:
	case TWO_BYTE | 0x1f:
		return true;
	case 0x89:
		return is_onto_itself && fields->mod == 3;
	case 0x8d:
		return is_onto_itself && fields->mod % 3 && !fields->has_index &&
		       !fields->has_displacement;
	case 0xe9:
	case 0xeb:
		return !fields->has_immediate;
	default:
		return false;
	}
}

static uint32_t bit_of(unsigned int encoded, const struct fields *fields)
{
	static const uint8_t dwarf_numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	bool is_byte = fields->opcode < TWO_BYTE && !(fields->opcode & 1) &&
		       fields->opcode >> 3 != 0xb8 >> 3 && fields->opcode >> 3 != 0x50 >> 3;

	/* Without REX, a byte operand's 4 to 7 are ah to bh. */
	if (is_byte && !fields->rex)
		encoded &= 3;
	return 1U << (encoded < 8 ? dwarf_numbers[encoded] : encoded);
}

static void describe_effects(struct x86_instruction *instruction, const struct form *form,
			     const struct fields *fields)
{
	enum destination to = form->destination;

	/* cmp with an immediate shares its opcode with add. */
	if ((fields->opcode & 0xfffc) == 0x80 && (fields->reg & 7) == 7)
		return;
	instruction->branches = to == TO_BRANCH;
	instruction->writes_memory =
		to == TO_STACK || ((to == TO_RM || to == TO_MEMORY) && fields->mod != 3);
	if (to == TO_REG)
		instruction->written_registers = bit_of(fields->reg, fields);
	else if (to == TO_RM && fields->mod == 3)
		instruction->written_registers = bit_of(fields->base, fields);
	else if (to == TO_OPCODE)
		instruction->written_registers =
			bit_of((fields->opcode & 7) | (fields->rex & REX_B ? 8 : 0), fields);
	else if (to == TO_STACK)
		instruction->written_registers = bit_of(STACK_POINTER, fields);
}

bool x86_decode(const uint8_t *code, size_t size, struct x86_instruction *instruction)
{
	/* Padded, so that decoding can run past `size` and the length is checked only once. */
	uint8_t padded[3 * X86_LONGEST_INSTRUCTION] = { 0 };
	const uint8_t *next = padded;
	struct fields fields = { 0 };
	const struct form *form;

	size = size < X86_LONGEST_INSTRUCTION ? size : X86_LONGEST_INSTRUCTION;
	memcpy(padded, code, size);
	for (; is_prefix(*next); next++) {
		fields.is_16bit |= *next == 0x66;
		fields.repeats |= *next == 0xf3;
	}
	if (*next >> 4 == 4)
		fields.rex = *next++;
	fields.opcode = *next++;
	if (fields.opcode == TWO_BYTE >> 8)
		fields.opcode = TWO_BYTE | *next++;
	form = form_of(fields.opcode);
	if (!form)
		return false;
	if (form->has_modrm)
		read_operands(&next, &fields);
	fields.has_immediate = skip_bytes(&next, immediate_size(form->immediate, &fields));
	*instruction =
		(struct x86_instruction){ (size_t)(next - padded), .is_nop = is_nop(&fields) };
	if (!instruction->is_nop)
		describe_effects(instruction, form, &fields);
	return instruction->length <= size && !is_other_instruction(form, &fields);
}
