/* Lifts the x86-64 instructions with which compilers move, compare and choose integers. */
#include "probesample/code/lift.h"
#include "probesample/code/x86_encoding.h"

/* As the encoding numbers them. */
#define X86_RAX 0U
#define X86_RDX 2U
#define X86_RBP 5U
/* rax, rdx, rcx, rsi, rdi and r11, which instructions use without naming them. */
#define IMPLICIT_REGISTERS UINT64_C(0x837)
#define LARGEST_STORE 32

/* Bits 3 to 5 of the opcodes below 0x40, and the ModRM extension of 0x80 to 0x83. */
enum arithmetic {
	ARITHMETIC_ADD,
	ARITHMETIC_OR,
	ARITHMETIC_ADD_WITH_CARRY,
	ARITHMETIC_SUBTRACT_WITH_BORROW,
	ARITHMETIC_AND,
	ARITHMETIC_SUBTRACT,
	ARITHMETIC_XOR,
	ARITHMETIC_COMPARE,
};

struct lifter {
	struct x86_fields fields;
	struct lifted lifted;
};

static uint64_t bit_of(unsigned int encoded)
{
	return REGISTER_BIT(x86_dwarf_number(encoded));
}

static struct location whole(unsigned int encoded)
{
	return location_of_register(x86_dwarf_number(encoded), 8);
}

/* ah to bh are not followed. */
static struct location in_register(struct lifter *lifter, unsigned int encoded, unsigned int size)
{
	if (size > 1 || lifter->fields.rex || encoded < 4)
		return location_of_register(x86_dwarf_number(encoded), size);
	lifter->lifted.read_registers |= bit_of(encoded & 3);
	lifter->lifted.clobbered_registers |= bit_of(encoded & 3);
	return location_of_nothing(size);
}

static struct location in_modrm(struct lifter *lifter, unsigned int size)
{
	const struct x86_fields *fields = &lifter->fields;
	bool has_base = fields->base < X86_RIP;

	if (fields->mod == 3)
		return in_register(lifter, fields->base, size);
	lifter->lifted.read_registers |= (has_base ? bit_of(fields->base) : 0) |
					 (fields->has_index ? bit_of(fields->index) : 0);
	return (struct location){ LOCATION_MEMORY,
				  has_base && !fields->has_index && !fields->uses_fs &&
						  !fields->uses_gs
					  ? x86_dwarf_number(fields->base)
					  : NO_REGISTER,
				  fields->displacement, size };
}

static struct location as_signed(struct location location, bool is_signed)
{
	location.is_signed = is_signed;
	return location;
}

static void lift_arithmetic(struct lifted *lifted, enum arithmetic which, struct location to,
			    struct location b)
{
	static const enum operation_kind kinds[] = {
		OPERATION_ADD, OPERATION_OR,	   OPERATION_ADD, OPERATION_SUBTRACT,
		OPERATION_AND, OPERATION_SUBTRACT, OPERATION_XOR, OPERATION_SUBTRACT,
	};
	struct location a = to, scratch = location_of_register(SCRATCH_REGISTER, 8);
	bool has_carry =
		which == ARITHMETIC_ADD_WITH_CARRY || which == ARITHMETIC_SUBTRACT_WITH_BORROW;

	/* The idioms whose result does not depend on what the register holds. */
	if (a.kind == LOCATION_REGISTER && b.kind == LOCATION_REGISTER && a.base == b.base &&
	    (kinds[which] == OPERATION_SUBTRACT || which == ARITHMETIC_XOR))
		a = b = location_of_constant(0);
	else if (b.kind == LOCATION_CONSTANT &&
		 (which == ARITHMETIC_OR ? b.number == -1 : which == ARITHMETIC_AND && !b.number))
		a = b;
	if (has_carry) {
		lifted->condition = CONDITION_BELOW;
		lifted->clobbers_flags = true;
		lifted_add(lifted, OPERATION_SELECT, scratch, location_of_constant(1),
			   location_of_constant(0));
		lifted_add(lifted, OPERATION_ADD, scratch, scratch, b);
		b = scratch;
	}
	lifted_add(lifted, kinds[which],
		   which == ARITHMETIC_COMPARE ? location_of_nothing(to.size) : to, a, b)
		->sets_flags = true;
}

static void lift_test(struct lifted *lifted, struct location a, struct location b)
{
	lifted_add(lifted, OPERATION_AND, location_of_nothing(a.size), a, b)->sets_flags = true;
}

static void lift_push(struct lifted *lifted, struct location value)
{
	struct location top = whole(X86_RSP);

	lifted_move(lifted, (struct location){ LOCATION_MEMORY, top.base, -8, 8 }, value);
	lifted_add(lifted, OPERATION_ADD, top, top, location_of_constant(-8));
}

static void lift_pop(struct lifted *lifted, struct location to)
{
	struct location top = whole(X86_RSP);

	lifted_move(lifted, to, (struct location){ LOCATION_MEMORY, top.base, 0, 8 });
	lifted_add(lifted, OPERATION_ADD, top, top, location_of_constant(8));
}

static void lift_address(struct lifter *lifter, unsigned int size)
{
	struct location address = in_modrm(lifter, size);

	lifted_add(&lifter->lifted, OPERATION_ADD, in_register(lifter, lifter->fields.reg, size),
		   address.base == NO_REGISTER ? location_of_nothing(size)
					       : whole(lifter->fields.base),
		   location_of_constant(address.number));
}

/* The opcodes that ModRM's reg field extends. */
static bool lift_group(struct lifter *lifter, unsigned int size)
{
	const struct x86_fields *fields = &lifter->fields;
	unsigned int opcode = fields->opcode & ~1U, extension = fields->reg & 7;
	struct location rm = in_modrm(lifter, size),
			immediate = location_of_constant(opcode == 0xd0 ? 1 : fields->immediate);
	struct lifted *lifted = &lifter->lifted;

	if (opcode == 0x80 || opcode == 0x82) {
		lift_arithmetic(lifted, extension, rm, immediate);
	} else if (opcode == 0xc6 && !extension) {
		lifted_move(lifted, rm, immediate);
	} else if ((opcode == 0xc0 || opcode == 0xd0) && extension >= 4 && extension != 6) {
		lifted->clobbers_flags = true;
		lifted_add(lifted,
			   extension == 4   ? OPERATION_SHIFT_LEFT
			   : extension == 5 ? OPERATION_SHIFT_RIGHT
					    : OPERATION_SHIFT_RIGHT_SIGNED,
			   rm, rm, immediate);
	} else if (opcode == 0xf6 && !extension) {
		lift_test(lifted, rm, immediate);
	} else if (opcode == 0xf6 && extension == 2) {
		lifted_add(lifted, OPERATION_XOR, rm, rm, location_of_constant(-1));
	} else if (opcode == 0xf6 && extension == 3) {
		lifted_add(lifted, OPERATION_SUBTRACT, rm, location_of_constant(0), rm)
			->sets_flags = true;
	} else if (opcode == 0xfe && extension < 2) {
		lifted->clobbers_flags = true;
		lifted_add(lifted, OPERATION_ADD, rm, rm, location_of_constant(extension ? -1 : 1));
	} else if (opcode == 0xfe && extension == 6) {
		lift_push(lifted, in_modrm(lifter, 8));
	} else {
		return false;
	}
	return true;
}

/* `size` is that of an opcode whose lowest bit chooses between a byte and `full`. */
static bool lift_with_modrm(struct lifter *lifter, unsigned int size, unsigned int full)
{
	unsigned int opcode = lifter->fields.opcode, reg = lifter->fields.reg;
	struct lifted *lifted = &lifter->lifted;

	if (opcode < 0x40 || (opcode >= 0x88 && opcode <= 0x8b)) {
		struct location pair[] = { in_modrm(lifter, size), in_register(lifter, reg, size) };

		if (opcode < 0x40)
			lift_arithmetic(lifted, opcode >> 3, pair[opcode >> 1 & 1],
					pair[!(opcode & 2)]);
		else
			lifted_move(lifted, pair[opcode >> 1 & 1], pair[!(opcode & 2)]);
	} else if (opcode == 0x84 || opcode == 0x85) {
		lift_test(lifted, in_modrm(lifter, size), in_register(lifter, reg, size));
	} else if (opcode == 0x8d) {
		lift_address(lifter, full);
	} else if (opcode == 0x63 || (opcode & ~9U) == (MAP_0F | 0xb6)) {
		lifted_move(lifted, in_register(lifter, reg, full),
			    as_signed(in_modrm(lifter, opcode == 0x63 ? 4 : 1 + (opcode & 1)),
				      opcode == 0x63 || (opcode & 8)));
	} else if ((opcode & ~15U) == (MAP_0F | 0x40)) {
		lifted_add(lifted, OPERATION_SELECT, in_register(lifter, reg, full),
			   in_modrm(lifter, full), in_register(lifter, reg, full));
	} else if ((opcode & ~15U) == (MAP_0F | 0x90)) {
		lifted_add(lifted, OPERATION_SELECT, in_modrm(lifter, 1), location_of_constant(1),
			   location_of_constant(0));
	} else {
		return opcode < MAP_0F && lift_group(lifter, size);
	}
	return true;
}

static bool lift_without_modrm(struct lifter *lifter, unsigned int size, unsigned int full)
{
	const struct x86_fields *fields = &lifter->fields;
	unsigned int opcode = fields->opcode, named = (opcode & 7) | (fields->rex & REX_B) << 3;
	struct location immediate = location_of_constant(fields->immediate);
	struct lifted *lifted = &lifter->lifted;

	if (opcode < 0x40) {
		lift_arithmetic(lifted, opcode >> 3, in_register(lifter, X86_RAX, size), immediate);
	} else if (opcode >> 3 == 0x50 >> 3 || opcode == 0x68 || opcode == 0x6a) {
		lift_push(lifted, opcode < 0x68 ? whole(named) : immediate);
	} else if (opcode >> 3 == 0x58 >> 3) {
		lift_pop(lifted, whole(named));
	} else if (opcode == 0x98) {
		lifted_move(lifted, in_register(lifter, X86_RAX, full),
			    as_signed(in_register(lifter, X86_RAX, full / 2), true));
	} else if (opcode == 0xa8 || opcode == 0xa9) {
		lift_test(lifted, in_register(lifter, X86_RAX, size), immediate);
	} else if (opcode >> 4 == 0xb) {
		lifted_move(lifted, in_register(lifter, named, opcode & 8 ? full : 1), immediate);
	} else if (opcode == 0xc9) {
		lifted_move(lifted, whole(X86_RSP), whole(X86_RBP));
		lift_pop(lifted, whole(X86_RBP));
	} else {
		/* pause, cli and sti */
		return (opcode == 0x90 && fields->has_f3) || opcode == 0xfa || opcode == 0xfb;
	}
	return true;
}

/* SSE and AVX, whose ModRM byte mostly names vector registers. */
static bool is_simd(const struct x86_fields *fields)
{
	unsigned int row = (fields->opcode - MAP_0F) >> 4;

	return fields->is_vector || (fields->opcode >= MAP_0F &&
				     (row == 1 || row == 2 || (row >= 5 && row <= 7) || row >= 13));
}

/* The registers that an instruction of unknown effects can write. */
static uint64_t possible_results(const struct x86_fields *fields)
{
	unsigned int opcode = fields->opcode;
	uint64_t rm = fields->mod == 3 ? bit_of(fields->base) : 0;

	if (!fields->has_modrm)
		return IMPLICIT_REGISTERS |
		       (opcode >> 3 == 0x90 >> 3 ? bit_of((opcode & 7) | (fields->rex & REX_B) << 3)
						 : 0);
	/* The fences; and clac and stac. */
	if ((opcode == (MAP_0F | 0xae) && fields->mod == 3 && fields->reg >= 5) ||
	    (opcode == (MAP_0F | 0x01) && fields->mod == 3 && fields->reg == 1))
		return 0;
	if ((opcode & ~1U) == 0xf6 || opcode == (MAP_0F | 0xc7) || opcode == (MAP_0F | 0x01))
		return bit_of(X86_RAX) | bit_of(X86_RDX) | rm;
	return opcode == (MAP_0F | 0xba) ? rm : bit_of(fields->reg) | rm;
}

static void lift_other(struct lifter *lifter, const struct effects *effects, unsigned int full)
{
	const struct x86_fields *fields = &lifter->fields;
	struct lifted *lifted = &lifter->lifted;
	/* cvtsi2sd and movd */
	bool takes_integer = fields->opcode == (MAP_0F | 0x2a) || fields->opcode == (MAP_0F | 0x6e);

	lifted->clobbers_flags = !effects->are_known || !is_simd(fields);
	lifted->clobbered_registers |=
		(effects->are_known ? effects->written_registers : possible_results(fields)) &
		~bit_of(X86_RSP);
	if (fields->has_modrm && fields->mod == 3 && (takes_integer || !is_simd(fields)))
		lifted->read_registers |= bit_of(fields->base);
	if (!is_simd(fields))
		lifted->read_registers |= lifted->clobbered_registers;
	if (fields->has_modrm && fields->mod != 3) {
		struct location memory = in_modrm(lifter, fields->is_vector ? LARGEST_STORE
							  : is_simd(fields) ? LARGEST_STORE / 2
									    : full);

		if (!effects->are_known || effects->writes_memory)
			lifted_move(lifted, memory, location_of_nothing(8));
	}
	/* pushf and popf */
	if (fields->opcode == 0x9c || fields->opcode == 0x9d)
		lifted_add(lifted, OPERATION_ADD, whole(X86_RSP), whole(X86_RSP),
			   location_of_constant(fields->opcode == 0x9c ? -8 : 8));
}

struct lifted x86_lift(const uint8_t *bytes, const struct instruction *instruction)
{
	struct lifter lifter = { 0 };
	const struct x86_fields *fields = &lifter.fields;
	unsigned int full;

	if (!x86_split(bytes, instruction->length, &lifter.fields) || instruction->is_nop ||
	    (!fields->is_vector && fields->opcode == (MAP_0F | 0x1e)))
		return lifter.lifted;
	full = fields->rex & REX_W ? 8 : fields->is_16bit ? 2 : 4;
	lifter.lifted.condition = fields->opcode & 15;
	if (instruction->flow != FLOW_NEXT) {
		/* The parity is never known, and nor is what loop, jrcxz and xbegin depend on. */
		if (!x86_is_conditional_jump(fields->opcode))
			lifter.lifted.condition = CONDITION_PARITY;
		if (instruction->is_indirect && fields->has_modrm)
			lifted_move(&lifter.lifted, location_of_nothing(8), in_modrm(&lifter, 8));
	} else if (fields->is_vector || !(fields->has_modrm ? lift_with_modrm : lift_without_modrm)(
						&lifter, fields->opcode & 1 ? full : 1, full)) {
		lift_other(&lifter, &instruction->effects, full);
	}
	return lifter.lifted;
}
