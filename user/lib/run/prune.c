/*
 * Propagates constants through a BPF program, and drops the code that they rule out.
 *
 * The verifier does the same, but only after analyses that it makes of every instruction, dead or
 * not: on Linux 7.3, some 20,000 machine instructions for each. There are three passes:
 *
 * Forward. Finds what is reached, and which registers hold a known number or point into .rodata.
 * The stack is not followed, and a function knows nothing of its arguments.
 * Backward. Finds the instructions that only compute a constant which nothing reads any more.
 * Closing up. Moves the rest together, with their jumps, calls, functions and source lines.
 */
#include "lib/run/prune.h"

#include "lib/base/vector.h"

#define REGISTERS (BPF_REG_10 + 1)
#define BIT(number) (1U << (number))
#define ARGUMENTS (BIT(1) | BIT(2) | BIT(3) | BIT(4) | BIT(5))

struct registers {
	/* Masks of the registers whose value is a number, or an offset in the constants. */
	unsigned int numbers, pointers;
	uint64_t values[REGISTERS];
};

struct step {
	struct registers before;
	bool is_reached, may_jump, may_go_on;
	/* All that it does is to give its destination a known value. */
	bool gives_constant;
	bool is_kept;
	/* The registers that may be read from here on. */
	unsigned int live;
	/* Where it moves to; if it is dropped, where the next one that is kept does. */
	uint32_t new_index;
};

struct pruner {
	struct linked_program *program;
	const struct constants *constants;
	/* One for each instruction, and one for the end. */
	struct step *steps;
	VECTOR(size_t) pending;
};

static bool is_wide(const struct bpf_insn *insn)
{
	return insn->code == (BPF_LD | BPF_IMM | BPF_DW); /* NOLINT(misc-redundant-expression) */
}

static bool is_call(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP | BPF_CALL);
}

static bool is_local_call(const struct bpf_insn *insn)
{
	return is_call(insn) && insn->src_reg == BPF_PSEUDO_CALL;
}

static bool is_exit(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP | BPF_EXIT);
}

static bool is_jump(const struct bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_JMP && !is_call(insn) && !is_exit(insn);
}

static size_t target_of(const struct bpf_insn *insn, size_t index)
{
	return index + 1 + (size_t)(is_local_call(insn) ? insn->imm : insn->off);
}

/* The instruction set that the Makefile asks for, without callbacks. */
static bool is_known(const struct bpf_insn *insn)
{
	if (insn->dst_reg >= REGISTERS || insn->src_reg >= REGISTERS)
		return false;
	switch (BPF_CLASS(insn->code)) {
	case BPF_LD:
		return is_wide(insn) && insn->src_reg <= BPF_PSEUDO_MAP_VALUE;
	case BPF_LDX:
	case BPF_ST:
		return BPF_MODE(insn->code) == BPF_MEM;
	case BPF_STX:
		return BPF_MODE(insn->code) == BPF_MEM || insn->imm == BPF_ADD;
	case BPF_ALU:
	case BPF_ALU64:
		return !insn->off;
	case BPF_JMP:
		if (BPF_OP(insn->code) == BPF_JA || BPF_OP(insn->code) == BPF_CALL)
			return BPF_SRC(insn->code) == BPF_K;
		return BPF_OP(insn->code) <= BPF_JSLE;
	default:
		return false;
	}
}

/*
 * Dead code counts too: an old kernel refuses a program with a new instruction anywhere in it, and
 * that is how a tool learns that it must fall back.
 */
static bool is_all_known(const struct linked_program *program)
{
	size_t i = 0;

	while (i < program->length && is_known(&program->code[i]))
		i += 1 + is_wide(&program->code[i]);
	return i == program->length;
}

/* The second operand of an arithmetic instruction or a jump. False if it is no known number. */
static bool find_operand(const struct bpf_insn *insn, const struct registers *known,
			 uint64_t *operand)
{
	bool is_immediate = BPF_SRC(insn->code) == BPF_K;

	*operand = is_immediate ? (uint64_t)insn->imm : known->values[insn->src_reg];
	return is_immediate || (known->numbers & BIT(insn->src_reg));
}

/* What tests of settings are made of. False for any other operation. */
static bool calculate(int operation, uint64_t *value, uint64_t operand)
{
	if (operation == BPF_ADD)
		*value += operand;
	else if (operation == BPF_AND)
		*value &= operand;
	else if (operation == BPF_OR)
		*value |= operand;
	else if (operation == BPF_XOR)
		*value ^= operand;
	else if (operation == BPF_LSH && operand < 64)
		*value <<= operand;
	else if (operation == BPF_RSH && operand < 64)
		*value >>= operand;
	else
		return false;
	return true;
}

static bool holds(int condition, uint64_t left, uint64_t right)
{
	switch (condition) {
	case BPF_JEQ:
		return left == right;
	case BPF_JNE:
		return left != right;
	case BPF_JSET:
		return (left & right) != 0;
	case BPF_JGT:
		return left > right;
	case BPF_JGE:
		return left >= right;
	case BPF_JLT:
		return left < right;
	case BPF_JLE:
		return left <= right;
	case BPF_JSGT:
		return (int64_t)left > (int64_t)right;
	case BPF_JSGE:
		return (int64_t)left >= (int64_t)right;
	case BPF_JSLT:
		return (int64_t)left < (int64_t)right;
	default:
		return (int64_t)left <= (int64_t)right;
	}
}

/* Both of our architectures are little-endian. */
static bool load_constant(const struct constants *constants, const struct bpf_insn *insn,
			  uint64_t base, uint64_t *value)
{
	static const size_t sizes[] = { [BPF_B] = 1, [BPF_H] = 2, [BPF_W] = 4, [BPF_DW] = 8 };
	size_t size = sizes[BPF_SIZE(insn->code)];
	uint64_t offset = base + (uint64_t)insn->off;

	if (offset > constants->size || size > constants->size - offset)
		return false;
	*value = 0;
	memcpy(value, (const char *)constants->bytes + offset, size);
	return true;
}

/* For an instruction that writes its destination register. Returns whether the result is known. */
static bool assign(const struct constants *constants, const struct bpf_insn *insn,
		   struct registers *known)
{
	unsigned int to = BIT(insn->dst_reg), from = BIT(insn->src_reg);
	uint64_t *value = &known->values[insn->dst_reg], operand;
	bool is_number = false, is_pointer = false;

	if (is_wide(insn)) {
		is_number = !insn->src_reg;
		is_pointer = insn->src_reg == BPF_PSEUDO_MAP_VALUE && insn->imm == constants->map;
		*value = (uint32_t)insn[1].imm;
		if (is_number)
			*value = *value << 32 | (uint32_t)insn->imm;
	} else if (BPF_CLASS(insn->code) == BPF_LDX) {
		is_number = (known->pointers & from) &&
			    load_constant(constants, insn, known->values[insn->src_reg], value);
	} else if (BPF_CLASS(insn->code) == BPF_ALU64 && BPF_OP(insn->code) == BPF_MOV) {
		is_number = find_operand(insn, known, value);
		is_pointer = !is_number && (known->pointers & from);
	} else if (BPF_CLASS(insn->code) == BPF_ALU64 && find_operand(insn, known, &operand) &&
		   calculate(BPF_OP(insn->code), value, operand)) {
		is_number = known->numbers & to;
		is_pointer = (known->pointers & to) && BPF_OP(insn->code) == BPF_ADD;
	}
	known->numbers = (known->numbers & ~to) | (is_number ? to : 0);
	known->pointers = (known->pointers & ~to) | (is_pointer ? to : 0);
	return is_number || is_pointer;
}

/* Keeps of what was known at the instruction only what is also true on this way to it. */
static bool reach(struct pruner *pruner, size_t index, const struct registers *known)
{
	unsigned int numbers, pointers, same = 0;
	struct step *step;

	if (index >= pruner->program->length)
		return false;
	step = &pruner->steps[index];
	if (!step->is_reached) {
		step->is_reached = true;
		step->before = *known;
	} else {
		for (unsigned int i = 0; i < REGISTERS; i++)
			same |= step->before.values[i] == known->values[i] ? BIT(i) : 0;
		numbers = step->before.numbers & known->numbers & same;
		pointers = step->before.pointers & known->pointers & same;
		if (numbers == step->before.numbers && pointers == step->before.pointers)
			return true;
		step->before.numbers = numbers;
		step->before.pointers = pointers;
	}
	*vector_push(&pruner->pending) = index;
	return true;
}

static void decide_jump(const struct bpf_insn *insn, struct step *step)
{
	const struct registers *known = &step->before;
	uint64_t operand;

	step->may_jump = true;
	step->may_go_on = BPF_OP(insn->code) != BPF_JA;
	if (step->may_go_on && (known->numbers & BIT(insn->dst_reg)) &&
	    find_operand(insn, known, &operand)) {
		step->may_jump = holds(BPF_OP(insn->code), known->values[insn->dst_reg], operand);
		step->may_go_on = !step->may_jump;
	}
}

static bool is_store(const struct bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_ST || BPF_CLASS(insn->code) == BPF_STX;
}

static bool follow(struct pruner *pruner, size_t index)
{
	const struct bpf_insn *insn = &pruner->program->code[index];
	size_t next = index + 1 + is_wide(insn);
	struct step *step = &pruner->steps[index];
	struct registers known = step->before;

	step->may_go_on = !is_exit(insn);
	if (is_jump(insn)) {
		decide_jump(insn, step);
	} else if (is_call(insn)) {
		known.numbers &= ~(ARGUMENTS | BIT(0));
		known.pointers &= ~(ARGUMENTS | BIT(0));
	} else if (!is_exit(insn) && !is_store(insn)) {
		step->gives_constant = assign(pruner->constants, insn, &known);
	}
	if (is_local_call(insn) && !reach(pruner, target_of(insn, index), &(struct registers){ 0 }))
		return false;
	return (!step->may_jump || reach(pruner, target_of(insn, index), &known)) &&
	       (!step->may_go_on || reach(pruner, next, &known));
}

/* A field's offset, which CO-RE puts in a register, is added as an immediate. */
static void simplify(struct bpf_insn *insn, const struct step *step)
{
	uint64_t operand;

	if (is_jump(insn) && step->may_jump != step->may_go_on)
		*insn = (struct bpf_insn){ BPF_JMP | BPF_JA,
					   .off = (__s16)(step->may_jump ? insn->off : 0) };
	else if (insn->code == (BPF_ALU64 | BPF_ADD | BPF_X) &&
		 find_operand(insn, &step->before, &operand) && operand <= INT16_MAX)
		/* NOLINTNEXTLINE(misc-redundant-expression): BPF_ADD and BPF_K are both 0 */
		*insn = (struct bpf_insn){ BPF_ALU64 | BPF_ADD | BPF_K, insn->dst_reg,
					   .imm = (__s32)operand };
}

/* The registers that are live before an instruction that is kept. */
static unsigned int live_before(const struct bpf_insn *insn, unsigned int after)
{
	unsigned int to = BIT(insn->dst_reg), from = BIT(insn->src_reg);

	if (is_exit(insn))
		return BIT(0);
	if (is_call(insn))
		return (after & ~BIT(0)) | ARGUMENTS;
	if (is_wide(insn))
		return after & ~to;
	if (BPF_CLASS(insn->code) == BPF_LDX)
		return (after & ~to) | from;
	if (is_store(insn))
		return after | to | (BPF_CLASS(insn->code) == BPF_STX ? from : 0);
	if (insn->code == (BPF_JMP | BPF_JA))
		return after;
	after = !is_jump(insn) && BPF_OP(insn->code) == BPF_MOV ? after & ~to : after | to;
	return after | (BPF_SRC(insn->code) == BPF_X ? from : 0);
}

/* One pass. Returns whether another is needed, since a loop carries registers backward. */
static bool mark_kept(struct pruner *pruner)
{
	bool has_changed = false;

	for (size_t i = pruner->program->length; i--;) {
		const struct bpf_insn *insn = &pruner->program->code[i];
		struct step *step = &pruner->steps[i];
		unsigned int live;

		if (!step->is_reached)
			continue;
		live = (step->may_go_on ? step[1 + is_wide(insn)].live : 0) |
		       (step->may_jump ? pruner->steps[target_of(insn, i)].live : 0);
		step->is_kept = !step->gives_constant || (live & BIT(insn->dst_reg));
		if (is_wide(insn))
			step[1].is_kept = step->is_kept;
		live = step->is_kept ? live_before(insn, live) : live;
		has_changed |= live != step->live;
		step->live = live;
	}
	return has_changed;
}

/* Drops each jump over nothing, and gives every instruction its new index. */
static void renumber(struct pruner *pruner)
{
	size_t length = pruner->program->length, next_kept = length;
	uint32_t kept = 0;

	for (size_t i = length; i--;) {
		const struct bpf_insn *insn = &pruner->program->code[i];
		struct step *step = &pruner->steps[i];

		if (insn->code == (BPF_JMP | BPF_JA) && insn->off >= 0 &&
		    target_of(insn, i) <= next_kept)
			step->is_kept = false;
		next_kept = step->is_kept ? i : next_kept;
	}
	for (size_t i = 0; i <= length; i++) {
		pruner->steps[i].new_index = kept;
		kept += pruner->steps[i].is_kept;
	}
}

static void move_code(struct linked_program *program, const struct step *steps)
{
	for (size_t i = 0; i < program->length; i++) {
		struct bpf_insn insn = program->code[i];

		if (!steps[i].is_kept)
			continue;
		if (is_jump(&insn) || is_local_call(&insn)) {
			__s32 distance = (__s32)(steps[target_of(&insn, i)].new_index -
						 steps[i].new_index - 1);

			if (is_jump(&insn))
				insn.off = (__s16)distance;
			else
				insn.imm = distance;
		}
		program->code[steps[i].new_index] = insn;
	}
	program->length = steps[program->length].new_index;
}

/* A function or a source line stays if any instruction of it does. */
static void move_descriptions(struct linked_program *program, const struct step *steps)
{
	size_t functions = 0, lines = 0;

	for (size_t i = 0; i < program->function_count; i++) {
		const struct step *first = &steps[program->functions[i].insn_off];

		program->functions[functions] = program->functions[i];
		program->functions[functions].insn_off = first->new_index;
		functions += first->is_reached;
	}
	for (size_t i = 0; i < program->line_count; i++) {
		size_t end = i + 1 < program->line_count ? program->lines[i + 1].insn_off
							 : program->length;
		uint32_t start = steps[program->lines[i].insn_off].new_index;

		program->lines[lines] = program->lines[i];
		program->lines[lines].insn_off = start;
		lines += start < steps[end].new_index;
	}
	program->function_count = functions;
	program->line_count = lines;
}

bool program_prune(struct linked_program *program, const struct constants *constants)
{
	struct pruner pruner = { program, constants,
				 xcalloc(program->length + 1, sizeof(struct step)) };
	bool is_understood = is_all_known(program) && reach(&pruner, 0, &(struct registers){ 0 });

	while (is_understood && pruner.pending.count)
		is_understood = follow(&pruner, pruner.pending.items[--pruner.pending.count]);
	if (is_understood) {
		for (size_t i = 0; i < program->length; i++)
			if (pruner.steps[i].is_reached)
				simplify(&program->code[i], &pruner.steps[i]);
		while (mark_kept(&pruner))
			;
		renumber(&pruner);
		move_descriptions(program, pruner.steps);
		move_code(program, pruner.steps);
	}
	vector_free(&pruner.pending);
	free(pruner.steps);
	return is_understood;
}

void linked_program_free(struct linked_program *program)
{
	free(program->code);
	free(program->functions);
	free(program->lines);
	*program = (struct linked_program){ 0 };
}
