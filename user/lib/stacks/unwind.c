/* Unwinds by DWARF CFI, by Go's frame sizes, and by frame pointers known to be kept. */
#include "lib/stacks/unwind.h"

#include <dwarf.h>

#include "lib/base/text.h"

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

struct unwind_state {
	uint64_t registers[REGISTER_COUNT];
	/* A bit for each register whose value could not be recovered. */
	uint64_t unknown;
	uint64_t cfa;
	const struct user_stack *stack;
	/* In the current step, a read fell outside the copied stack. */
	bool read_past_copy;
	bool came_by_frame_pointer;
};

static bool read_stack(struct unwind_state *state, uint64_t address, uint64_t *value)
{
	const struct user_stack *stack = state->stack;
	uint64_t start = stack->registers[PERF_INDEX(REGISTER_SP)] - stack->red_zone_size;
	size_t size = stack->red_zone_size + stack->size;

	if (size < sizeof(*value) || address - start > size - sizeof(*value)) {
		state->read_past_copy = true;
		return false;
	}
	memcpy(value, stack->bytes - stack->red_zone_size + (address - start), sizeof(*value));
	return true;
}

static bool read_register(const struct unwind_state *state, uint64_t number, uint64_t addend,
			  uint64_t *value)
{
	if (number >= REGISTER_COUNT || (state->unknown >> number & 1))
		return false;
	*value = state->registers[number] + addend;
	return true;
}

/* Evaluates an operation that pushes a value. False for any other, or for an unknown register. */
static bool read_operand(const struct unwind_state *state, const Dwarf_Op *op, uint64_t *value)
{
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return read_register(state, op->atom - DW_OP_breg0, op->number, value);
	if (op->atom == DW_OP_bregx)
		return read_register(state, op->number, op->number2, value);
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		*value = op->atom - DW_OP_lit0;
	else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		*value = op->number;
	else if (op->atom == DW_OP_call_frame_cfa)
		*value = state->cfa;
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

/* Evaluates the subset of DWARF expressions that compilers, PLTs and signal frames use in CFI. */
static bool evaluate(struct unwind_state *state, const Dwarf_Op *ops, size_t count,
		     uint64_t *result)
{
	uint64_t values[MAX_OPERANDS + 1];
	size_t depth = 0;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (depth && op->atom == DW_OP_plus_uconst)
			values[depth - 1] += op->number;
		else if (depth && op->atom == DW_OP_deref) {
			if (!read_stack(state, values[depth - 1], &values[depth - 1]))
				return false;
		} else if (depth < MAX_OPERANDS && read_operand(state, op, &values[depth]))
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
struct register_rule {
	int number;
	Dwarf_Op storage[3], *ops;
	size_t count;
};

/* One address's CFI rules. They are cached, because decoding is most of a sample's cost. */
struct frame_rules {
	/* `cfa.count` is 0 if the address has no usable rule. */
	struct register_rule cfa;
	/* Only the registers that have changed. The others keep their value. */
	struct register_rule *saved;
	size_t saved_count;
	int return_column;
	bool is_signal_frame, is_outermost;
};

static void decode(struct frame_rules *rules, Dwarf_Frame *rule, struct table *owner)
{
	struct register_rule found[REGISTER_COUNT];

	rules->return_column = dwarf_frame_info(rule, NULL, NULL, &rules->is_signal_frame);
	if (rules->return_column < 0 || rules->return_column >= REGISTER_COUNT ||
	    dwarf_frame_cfa(rule, &rules->cfa.ops, &rules->cfa.count)) {
		rules->cfa.count = 0;
		return;
	}
	for (int number = 0; number < REGISTER_COUNT; number++) {
		struct register_rule *saved_rule = &found[rules->saved_count];

		saved_rule->number = number;
		if (dwarf_frame_register(rule, number, saved_rule->storage, &saved_rule->ops,
					 &saved_rule->count))
			rules->cfa.count = 0;
		else if (saved_rule->count)
			rules->saved_count++;
		/*
		 * Trust "undefined" only for the return address: libdw also reports it for some
		 * callee-saved registers that its default rules leave out.
		 */
		else if (saved_rule->ops && number == rules->return_column)
			rules->is_outermost = true;
	}
	rules->saved = table_get(owner, &rules, sizeof(void *),
				 rules->saved_count * sizeof(found[0]), NULL);
	for (size_t i = 0; i < rules->saved_count; i++) {
		rules->saved[i] = found[i];
		if (found[i].ops == found[i].storage)
			rules->saved[i].ops = rules->saved[i].storage;
	}
}

static const struct frame_rules *rules_at(struct elf_file *file, uint64_t address)
{
	bool is_new;
	struct frame_rules *rules =
		table_get(&file->frame_rules, &address, sizeof(address), sizeof(*rules), &is_new);
	Dwarf_Frame *rule = is_new ? elf_file_unwind_rule(file, address) : NULL;

	file->has_used_rules = true;
	if (rule)
		decode(rules, rule, &file->register_rules);
	return rules;
}

static bool recover(struct unwind_state *state, const struct register_rule *saved_rule,
		    uint64_t *value)
{
	if (saved_rule->ops[0].atom == DW_OP_regx)
		return read_register(state, saved_rule->ops[0].number, 0, value);
	if (saved_rule->ops[saved_rule->count - 1].atom == DW_OP_stack_value)
		return evaluate(state, saved_rule->ops, saved_rule->count - 1, value);
	return evaluate(state, saved_rule->ops, saved_rule->count, value) &&
	       read_stack(state, *value, value);
}

static bool move_to_caller(struct unwind_state *state, const struct frame_rules *rules)
{
	uint64_t values[REGISTER_COUNT] = { 0 }, unknown = state->unknown;

	if (!rules->cfa.count || !evaluate(state, rules->cfa.ops, rules->cfa.count, &state->cfa))
		return false;
	for (size_t i = 0; i < rules->saved_count; i++) {
		uint64_t bit = UINT64_C(1) << rules->saved[i].number;

		unknown = recover(state, &rules->saved[i], &values[i]) ? unknown & ~bit
								       : unknown | bit;
	}
	for (size_t i = 0; i < rules->saved_count; i++)
		state->registers[rules->saved[i].number] = values[i];
	state->registers[REGISTER_PC] = CODE_ADDRESS(state->registers[rules->return_column]);
	state->registers[REGISTER_SP] = state->cfa;
	state->unknown = unknown & ~(UINT64_C(1) << REGISTER_SP);
	return !(unknown >> rules->return_column & 1);
}

/* For code without CFI, from a JIT runtime that keeps a frame record in every function. */
static bool follow_frame_pointer(struct unwind_state *state)
{
	uint64_t record, *registers = state->registers;

	if (!read_register(state, REGISTER_FP, 0, &record) || record < registers[REGISTER_SP] ||
	    !read_stack(state, record, &registers[REGISTER_FP]) ||
	    !read_stack(state, record + 8, &registers[REGISTER_PC]))
		return false;
	registers[REGISTER_PC] = CODE_ADDRESS(registers[REGISTER_PC]);
	registers[REGISTER_SP] = record + 16;
	state->unknown = ~(UINT64_C(1) << REGISTER_FP | UINT64_C(1) << REGISTER_SP |
			   UINT64_C(1) << REGISTER_PC);
	state->came_by_frame_pointer = true;
	return registers[REGISTER_PC] != 0;
}

/*
 * On arm64 a frame record can be anywhere in its frame, so it does not give the caller's stack
 * pointer. The caller's own record does, by the rule that says where it saved the frame pointer.
 */
static bool recover_stack_pointer(struct unwind_state *state, const struct frame_rules *rules)
{
#ifdef REGISTER_LINK
	uint64_t cfa, slot;

	if (!state->came_by_frame_pointer)
		return true;
	state->came_by_frame_pointer = false;
	for (const struct register_rule *rule = rules->saved;
	     rule < rules->saved + rules->saved_count; rule++) {
		if (rule->number != REGISTER_FP ||
		    !evaluate(state, rules->cfa.ops, rules->cfa.count, &cfa))
			continue;
		state->cfa = cfa;
		if (!evaluate(state, rule->ops, rule->count, &slot))
			break;
		state->registers[REGISTER_SP] += state->registers[REGISTER_FP] - slot;
		return true;
	}
	return false;
#else
	(void)state;
	(void)rules;
	return true;
#endif
}

/* Go saves no register but the frame pointer, and its table gives each frame's size. */
static bool leave_go_function(struct unwind_state *state, const struct go_function *function,
			      uint64_t address)
{
	uint64_t size = (uint64_t)go_value_at(function, GO_FRAME_SIZE, address);
	uint64_t *registers = state->registers, sp = registers[REGISTER_SP];
	bool is_found;

#ifdef REGISTER_LINK
	is_found = size ? read_stack(state, sp, &registers[REGISTER_PC])
			: read_register(state, REGISTER_LINK, 0, &registers[REGISTER_PC]);
#else
	is_found = read_stack(state, sp + size, &registers[REGISTER_PC]);
#endif
	registers[REGISTER_SP] = sp + size + ENTRY_CFA_OFFSET;
	state->unknown = ~(UINT64_C(1) << REGISTER_SP | UINT64_C(1) << REGISTER_PC) &
			 (size ? UINT64_MAX : state->unknown | ~(UINT64_C(1) << REGISTER_FP));
	return is_found && !(function->flags & GO_SWITCHES_STACKS);
}

/* Whether the frame pointer points at this function's own frame record, not at a caller's. */
static bool has_frame_record(struct process *process, const struct frame *frame,
			     const struct frame_rules *rules)
{
	if (!rules || !rules->cfa.count)
		return jit_keeps_frame_pointer(process, frame);
#ifdef __x86_64__
	return rules->cfa.ops[0].atom == DW_OP_bregx && rules->cfa.ops[0].number == REGISTER_FP;
#else
	for (size_t i = 0; i < rules->saved_count; i++)
		if (rules->saved[i].number == REGISTER_FP)
			return true;
	return false;
#endif
}

/* Unless `is_exact`, looks up pc - 1: a return address can lie just past the calling function. */
static const struct frame_rules *name_frame(struct process *process, uint64_t pc, bool is_exact,
					    struct frame *frame)
{
	const struct frame_rules *rules;

	*frame = process_frame_at(process, pc - !is_exact);
	frame->address = pc;
	rules = frame->elf ? rules_at(frame->elf, frame->code_address) : NULL;
	if (frame->object && (!rules || !rules->cfa.count))
		jit_advise(process, frame);
	return rules;
}

static bool is_named(const struct frame *frame, const char *const *patterns)
{
	return frame->function && text_matches_any(frame->function, patterns);
}

/*
 * Continues with the call chain from the kernel's frame pointer walk, but trusts it only as far as
 * each function is known to keep a frame pointer.
 */
static enum stack_problem follow_chain(struct stack *stack, const struct user_stack *user)
{
	static const char *const first_functions[] = { "main", "start_thread", NULL };

	for (size_t i = 0; i < user->chain_length && stack->count < stack->capacity; i++) {
		uint64_t pc = CODE_ADDRESS(user->chain[i]);
		const struct frame_rules *rules;
		struct frame *frame;

		if (!process_mapping_at(stack->process, pc))
			return STACK_UNKNOWN_MAPPING;
		frame = &stack->frames[stack->count++];
		rules = name_frame(stack->process, pc, false, frame);
		if ((rules && rules->is_outermost) || is_named(frame, first_functions))
			return STACK_COMPLETE;
		if (!has_frame_record(stack->process, frame, rules))
			return STACK_NO_FRAME_POINTER;
	}
	return STACK_TOO_DEEP;
}

static bool starts_goroutine(const struct frame *frame)
{
	static const char *const names[] = { "runtime.goexit*", "runtime.mstart*",
					     "runtime.rt0_go*", "runtime.mcall*", NULL };

	return frame->elf && (frame->elf->go || frame->elf->go_frames) && is_named(frame, names);
}

static bool leave_frame(struct unwind_state *state, struct process *process,
			const struct frame *frame, const struct frame_rules *rules)
{
	struct go_function go;

	if (rules && rules->cfa.count)
		return recover_stack_pointer(state, rules) && move_to_caller(state, rules);
	if (frame->elf && go_function_at(frame->elf->go, frame->code_address, &go))
		return leave_go_function(state, &go, frame->code_address);
	return jit_keeps_frame_pointer(process, frame) && follow_frame_pointer(state);
}

static void name_interpreted(struct unwind_state *state, struct process *process,
			     struct frame *frame, uint64_t record)
{
	uint64_t context, offset, array;

	/* A handler that has a frame of its own has an even marker in place of the context. */
	if (read_stack(state, record - sizeof(context), &context) && (context & 1) &&
	    read_stack(state, record - V8_BYTECODE_SLOTS, &offset) &&
	    read_stack(state, record - V8_BYTECODE_SLOTS + sizeof(offset), &array))
		jit_name_interpreted(process, frame, offset, array);
}

enum stack_problem unwind_user_stack(struct stack *stack, const struct user_stack *user)
{
	struct process *process = stack->process;
	struct unwind_state state = { .stack = user };
	bool is_exact = true, is_innermost = true;

	if (!user->registers)
		return STACK_32BIT_TASK;
	for (int number = 0; number < REGISTER_COUNT; number++)
		state.registers[number] = user->registers[PERF_INDEX(number)];

	while (stack->count < stack->capacity) {
		struct frame *frame = &stack->frames[stack->count++];
		const struct frame_rules *rules =
			name_frame(process, state.registers[REGISTER_PC], is_exact, frame);
		bool has_rule = rules && rules->cfa.count;
		uint64_t record = state.registers[REGISTER_FP];

		frame->stack_pointer = state.registers[REGISTER_SP];
		if ((rules && rules->is_outermost) || starts_goroutine(frame))
			return STACK_COMPLETE;
		if (!frame->object)
			return STACK_UNKNOWN_MAPPING;
		if (is_innermost && user->returns_to && has_rule) {
			state.registers[REGISTER_PC] = CODE_ADDRESS(user->returns_to);
			state.registers[REGISTER_SP] += ENTRY_CFA_OFFSET;
			is_innermost = is_exact = false;
			continue;
		}
		is_innermost = false;
		if (user->chain_length && has_frame_record(process, frame, rules) &&
		    read_register(&state, REGISTER_FP, 0, &record) &&
		    record == user->registers[PERF_INDEX(REGISTER_FP)])
			return follow_chain(stack, user);
		state.read_past_copy = false;
		if (!leave_frame(&state, process, frame, rules))
			return state.read_past_copy ? STACK_COPY_TOO_SMALL : STACK_NO_UNWIND_RULE;
		if (!has_rule && jit_is_interpreting(process, frame))
			name_interpreted(&state, process, frame, record);
		if (!state.registers[REGISTER_PC])
			return STACK_COMPLETE;
		is_exact = has_rule && rules->is_signal_frame;
	}
	return STACK_TOO_DEEP;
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

uint64_t user_stack_pc(const struct user_stack *user)
{
	return user->registers[PERF_INDEX(REGISTER_PC)];
}
