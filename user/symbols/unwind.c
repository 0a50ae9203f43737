#include "symbols/unwind.h"

#include <dwarf.h>

#include "base/text.h"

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

/* How to get one of the caller's registers. libdw writes short rules into `storage`. */
struct recipe {
	int number;
	Dwarf_Op storage[3], *ops;
	size_t count;
};

/* One address's rules, decoded once: most of a sample's cost is here. */
struct step {
	/* No operations if there is no rule. */
	struct recipe cfa;
	/* Only the registers that have changed. The others keep their value. */
	struct recipe *saved;
	size_t saved_count;
	int return_column;
	bool is_signal_frame, is_outermost;
};

static void decode(struct step *step, Dwarf_Frame *rule, struct table *owner)
{
	struct recipe found[REGISTER_COUNT];

	step->return_column = dwarf_frame_info(rule, NULL, NULL, &step->is_signal_frame);
	if (step->return_column < 0 || step->return_column >= REGISTER_COUNT ||
	    dwarf_frame_cfa(rule, &step->cfa.ops, &step->cfa.count)) {
		step->cfa.count = 0;
		return;
	}
	for (int number = 0; number < REGISTER_COUNT; number++) {
		struct recipe *recipe = &found[step->saved_count];

		recipe->number = number;
		if (dwarf_frame_register(rule, number, recipe->storage, &recipe->ops,
					 &recipe->count))
			step->cfa.count = 0;
		else if (recipe->count)
			step->saved_count++;
		/* "Undefined" counts only here: libdw's list of the preserved registers has gaps.
		 */
		else if (recipe->ops && number == step->return_column)
			step->is_outermost = true;
	}
	step->saved =
		table_get(owner, &step, sizeof(void *), step->saved_count * sizeof(found[0]), NULL);
	for (size_t i = 0; i < step->saved_count; i++) {
		step->saved[i] = found[i];
		if (found[i].ops == found[i].storage)
			step->saved[i].ops = step->saved[i].storage;
	}
}

static const struct step *step_at(struct elf_file *file, uint64_t address)
{
	bool is_new;
	struct step *step =
		table_get(&file->steps, &address, sizeof(address), sizeof(*step), &is_new);
	Dwarf_Frame *rule = is_new ? elf_file_unwind_rule(file, address) : NULL;

	if (rule)
		decode(step, rule, &file->recipes);
	return step;
}

static bool recover(const struct machine *machine, const struct recipe *recipe, uint64_t *value)
{
	if (recipe->ops[0].atom == DW_OP_regx)
		return read_register(machine, recipe->ops[0].number, 0, value);
	if (recipe->ops[recipe->count - 1].atom == DW_OP_stack_value)
		return evaluate(machine, recipe->ops, recipe->count - 1, value);
	return evaluate(machine, recipe->ops, recipe->count, value) &&
	       read_stack(machine, *value, value);
}

static bool move_to_caller(struct machine *machine, const struct step *step)
{
	uint64_t values[REGISTER_COUNT] = { 0 }, unknown = machine->unknown;

	if (!step->cfa.count || !evaluate(machine, step->cfa.ops, step->cfa.count, &machine->cfa))
		return false;
	for (size_t i = 0; i < step->saved_count; i++) {
		uint64_t bit = UINT64_C(1) << step->saved[i].number;

		unknown = recover(machine, &step->saved[i], &values[i]) ? unknown & ~bit
									: unknown | bit;
	}
	for (size_t i = 0; i < step->saved_count; i++)
		machine->registers[step->saved[i].number] = values[i];
	machine->registers[REGISTER_PC] = CODE_ADDRESS(machine->registers[step->return_column]);
	machine->registers[REGISTER_SP] = machine->cfa;
	machine->unknown = unknown & ~(UINT64_C(1) << REGISTER_SP);
	return !(unknown >> step->return_column & 1);
}

/* For code with no rules, from a runtime that promises a frame record in every function. */
static bool follow_frame_pointer(struct machine *machine)
{
	uint64_t record, *registers = machine->registers;

	if (!read_register(machine, REGISTER_FP, 0, &record) || record < registers[REGISTER_SP] ||
	    !read_stack(machine, record, &registers[REGISTER_FP]) ||
	    !read_stack(machine, record + 8, &registers[REGISTER_PC]))
		return false;
	registers[REGISTER_PC] = CODE_ADDRESS(registers[REGISTER_PC]);
	registers[REGISTER_SP] = record + 16;
	machine->unknown = ~(UINT64_C(1) << REGISTER_FP | UINT64_C(1) << REGISTER_SP |
			     UINT64_C(1) << REGISTER_PC);
	return registers[REGISTER_PC] != 0;
}

/* Whether the frame pointer, here, points at this function's own return address. */
static bool has_frame_record(const struct process *process, const struct step *step)
{
	if (!step || !step->cfa.count)
		return jit_map_has_names(process->jit);
#ifdef __x86_64__
	return step->cfa.ops[0].atom == DW_OP_bregx && step->cfa.ops[0].number == REGISTER_FP;
#else
	for (size_t i = 0; i < step->saved_count; i++)
		if (step->saved[i].number == REGISTER_FP)
			return true;
	return false;
#endif
}

/* A return address can lie just past the function that made the call. */
static const struct step *name_frame(struct process *process, uint64_t pc, bool is_exact,
				     struct frame *frame)
{
	*frame = process_frame_at(process, pc - !is_exact);
	frame->address = pc;
	return frame->elf ? step_at(frame->elf, frame->code_address) : NULL;
}

static bool is_named(const struct frame *frame, const char *const *patterns)
{
	return frame->function && text_matches_any(frame->function, patterns);
}

/* The chain is believed only as far as each function on it is known to keep a frame record. */
static size_t follow_chain(struct process *process, const struct user_stack *stack,
			   struct frame *frames, size_t count, size_t capacity, bool *is_whole)
{
	static const char *const first_functions[] = { "main", "start_thread", NULL };

	for (size_t i = 0; i < stack->chain_length && count < capacity; i++) {
		uint64_t pc = CODE_ADDRESS(stack->chain[i]);
		const struct step *step;

		if (!process_mapping_at(process, pc))
			break;
		step = name_frame(process, pc, false, &frames[count++]);
		*is_whole = (step && step->is_outermost) ||
			    is_named(&frames[count - 1], first_functions);
		if (*is_whole || !has_frame_record(process, step))
			break;
	}
	return count;
}

static bool starts_goroutine(const struct frame *frame)
{
	static const char *const names[] = { "runtime.goexit*", "runtime.mstart*",
					     "runtime.rt0_go*", "runtime.mcall*", NULL };

	return frame->elf && frame->elf->go_frames && is_named(frame, names);
}

size_t unwind_user_stack(struct process *process, const struct user_stack *stack,
			 struct frame *frames, size_t capacity, bool *is_whole)
{
	struct machine machine = { .stack = stack };
	bool is_exact = true;
	size_t count = 0;

	*is_whole = false;
	if (!stack->registers)
		return 0;
	for (int number = 0; number < REGISTER_COUNT; number++)
		machine.registers[number] = stack->registers[PERF_INDEX(number)];
	while (!*is_whole && count < capacity) {
		struct frame *frame = &frames[count++];
		const struct step *step =
			name_frame(process, machine.registers[REGISTER_PC], is_exact, frame);
		bool has_rule = step && step->cfa.count;
		uint64_t record;

		*is_whole = (step && step->is_outermost) || starts_goroutine(frame);
		if (*is_whole || !frame->object)
			break;
		if (stack->chain_length && has_frame_record(process, step) &&
		    read_register(&machine, REGISTER_FP, 0, &record) &&
		    record == stack->registers[PERF_INDEX(REGISTER_FP)])
			return follow_chain(process, stack, frames, count, capacity, is_whole);
		if (has_rule ? !move_to_caller(&machine, step)
			     : !has_frame_record(process, step) || !follow_frame_pointer(&machine))
			break;
		is_exact = has_rule && step->is_signal_frame;
		*is_whole = !machine.registers[REGISTER_PC];
	}
	return count;
}

bool user_stack_parse(struct user_stack *stack, struct cursor *body)
{
	uint64_t abi = cursor_u64(body), size;

	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return false;
	stack->registers = cursor_take(body, REGISTER_COUNT, sizeof(uint64_t));
	size = cursor_u64(body);
	stack->bytes = cursor_take(body, size, 1);
	stack->size = size ? cursor_u64(body) : 0;
	if (body->overran || abi != PERF_SAMPLE_REGS_ABI_64)
		stack->registers = NULL;
	return true;
}

void user_registers_from_kernel(const uint64_t *saved, uint64_t *registers)
{
	for (unsigned int number = 0; number < REGISTER_COUNT; number++)
		registers[PERF_INDEX(number)] = saved[register_slot(number)];
}
