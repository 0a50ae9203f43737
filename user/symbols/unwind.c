#include "symbols/unwind.h"

#include <dwarf.h>

#ifdef __x86_64__
/* For each DWARF register, its place in perf's sample. */
static const uint8_t perf_order[REGISTER_COUNT] = { 0,	3,  2,	1,  4,	5,  6,	7, 9,
						    10, 11, 12, 13, 14, 15, 16, 8 };
#define PERF_INDEX(number) perf_order[number]
#define CODE_ADDRESS(value) (value)
#else
#define PERF_INDEX(number) (number)
/* Pointer authentication signs return addresses in their top bits. */
#define CODE_ADDRESS(value) ((value) & ((UINT64_C(1) << 48) - 1))
#endif

#define MAX_OPERANDS 8

struct machine {
	uint64_t registers[REGISTER_COUNT];
	/* A bit for each register whose value is lost. */
	uint64_t unknown;
	uint64_t cfa;
	const struct user_stack *stack;
};

static bool read_stack(const struct machine *machine, uint64_t address, uint64_t *value)
{
	const struct user_stack *stack = machine->stack;
	uint64_t offset = address - stack->registers[PERF_INDEX(REGISTER_SP)];

	if (stack->size < sizeof(*value) || offset > stack->size - sizeof(*value))
		return false;
	memcpy(value, stack->bytes + offset, sizeof(*value));
	return true;
}

static bool read_register(const struct machine *machine, uint64_t number, uint64_t addend,
			  uint64_t *value)
{
	if (number >= REGISTER_COUNT || (machine->unknown >> number & 1))
		return false;
	*value = machine->registers[number] + addend;
	return true;
}

/* False if the operation is not one that yields a value from nothing, or that value is lost. */
static bool read_operand(const struct machine *machine, const Dwarf_Op *op, uint64_t *value)
{
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return read_register(machine, op->atom - DW_OP_breg0, op->number, value);
	if (op->atom == DW_OP_bregx)
		return read_register(machine, op->number, op->number2, value);
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		*value = op->atom - DW_OP_lit0;
	else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		*value = op->number;
	else if (op->atom == DW_OP_call_frame_cfa)
		*value = machine->cfa;
	else
		return false;
	return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

/* The operations that compilers, PLTs and signal frames use in unwind rules. */
static bool evaluate(const struct machine *machine, const Dwarf_Op *ops, size_t count,
		     uint64_t *result)
{
	uint64_t values[MAX_OPERANDS + 1];
	size_t depth = 0;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (depth && op->atom == DW_OP_plus_uconst)
			values[depth - 1] += op->number;
		else if (depth && op->atom == DW_OP_deref) {
			if (!read_stack(machine, values[depth - 1], &values[depth - 1]))
				return false;
		} else if (depth < MAX_OPERANDS && read_operand(machine, op, &values[depth]))
			depth++;
		else if (depth >= 2 && combine(op->atom, &values[depth - 2], values[depth - 1]))
			depth--;
		else
			return false;
	}
	if (depth)
		*result = values[depth - 1];
	return depth > 0;
}

enum recovery {
	RECOVERED,
	UNDEFINED,
	LOST,
};

static enum recovery recover(const struct machine *machine, Dwarf_Frame *rule, int number,
			     uint64_t *value)
{
	Dwarf_Op storage[3], *ops;
	size_t count;
	bool found;

	if (dwarf_frame_register(rule, number, storage, &ops, &count))
		return LOST;
	if (!count) {
		found = read_register(machine, (uint64_t)number, 0, value);
		return ops ? UNDEFINED : found ? RECOVERED : LOST;
	}
	if (ops[0].atom == DW_OP_regx)
		found = read_register(machine, ops[0].number, 0, value);
	else if (ops[count - 1].atom == DW_OP_stack_value)
		found = evaluate(machine, ops, count - 1, value);
	else
		found = evaluate(machine, ops, count, value) && read_stack(machine, *value, value);
	return found ? RECOVERED : LOST;
}

/* Moves to the caller. UNDEFINED is the outermost frame's way to say that it has none. */
static enum recovery step(struct machine *machine, Dwarf_Frame *rule, bool *is_signal_frame)
{
	int return_column = dwarf_frame_info(rule, NULL, NULL, is_signal_frame);
	struct machine caller = *machine;
	enum recovery outcome;
	Dwarf_Op *ops;
	size_t count;

	if (return_column < 0 || dwarf_frame_cfa(rule, &ops, &count) ||
	    !evaluate(machine, ops, count, &machine->cfa))
		return LOST;
	/* A register with no rule keeps its value: libdw's list of the preserved ones has gaps. */
	for (int number = 0; number < REGISTER_PC; number++) {
		outcome = recover(machine, rule, number, &caller.registers[number]);
		if (outcome == LOST)
			caller.unknown |= UINT64_C(1) << number;
		else if (outcome == RECOVERED)
			caller.unknown &= ~(UINT64_C(1) << number);
	}
	outcome = recover(machine, rule, return_column, &caller.registers[REGISTER_PC]);
	caller.registers[REGISTER_PC] = CODE_ADDRESS(caller.registers[REGISTER_PC]);
	caller.registers[REGISTER_SP] = machine->cfa;
	caller.unknown &= ~(UINT64_C(1) << REGISTER_SP);
	*machine = caller;
	return outcome == RECOVERED && !caller.registers[REGISTER_PC] ? UNDEFINED : outcome;
}

size_t unwind_user_stack(const struct process *process, const struct user_stack *stack,
			 struct frame *frames, size_t capacity, bool *is_whole)
{
	struct machine machine = { .stack = stack };
	enum recovery outcome = RECOVERED;
	bool is_exact = true;
	size_t count = 0;

	for (int number = 0; number < REGISTER_COUNT; number++)
		machine.registers[number] = stack->registers[PERF_INDEX(number)];
	while (outcome == RECOVERED && count < capacity) {
		/* A return address can lie just past the function that made the call. */
		uint64_t pc = machine.registers[REGISTER_PC], inside = pc - !is_exact, in_file = 0;
		struct elf_file *file = process_file_at(process, inside, &in_file);
		Dwarf_Frame *rule = file ? elf_file_unwind_rule(file, in_file) : NULL;

		frames[count] = process_frame_at(process, inside);
		frames[count++].address = pc;
		outcome = rule ? step(&machine, rule, &is_exact) : LOST;
	}
	*is_whole = outcome == UNDEFINED;
	return count;
}
