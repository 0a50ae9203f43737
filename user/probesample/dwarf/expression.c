/* The DWARF stack machine, run symbolically: each stack entry is an expression node. */
#include "probesample/dwarf/expression.h"

#include "lib/host/registers.h"
#include "probesample/dwarf/types.h"

#define MAX_DEPTH 16
/* Operations executed, summed over all branches. Also stops an expression that loops. */
#define MAX_STEPS 1000
/* In nodes. A larger result is treated as unknown. */
#define LARGEST_RESULT 400

struct item {
	const struct node *node;
	/* NULL for DWARF's generic type. */
	const struct type *type;
};

struct machine {
	const struct expression_context *context;
	struct item stack[MAX_DEPTH];
	size_t depth;
	bool is_broken;
	/* The top of the stack is the object's value, not its address. */
	bool is_value;
	unsigned int *steps;
};

static void push_item(struct machine *machine, struct item item)
{
	if (machine->depth < MAX_DEPTH)
		machine->stack[machine->depth++] = item;
	else
		machine->is_broken = true;
}

static void push(struct machine *machine, const struct node *node, const struct type *type)
{
	if (type)
		node = type_is_scalar(type) ? node_extend(node, type->size * 8, type->is_signed)
					    : node_unknown();
	push_item(machine, (struct item){ node, type });
}

static struct item peek(struct machine *machine, uint64_t below_top)
{
	if (below_top < machine->depth)
		return machine->stack[machine->depth - 1 - below_top];
	machine->is_broken = true;
	return (struct item){ node_unknown() };
}

static struct item pop(struct machine *machine)
{
	struct item top = peek(machine, 0);

	machine->depth -= machine->depth > 0;
	return top;
}

/* Only general-purpose registers: a probe's pt_regs has no floating-point ones. */
static const struct node *in_register(const struct machine *machine, uint64_t number)
{
	if (number >= REGISTER_PC)
		return node_unknown();
	return machine->context->registers ? machine->context->registers[number]
					   : node_leaf(OP_REGISTER, number);
}

static const struct type *type_in(const struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Die die;

	return dwarf_getlocation_die(machine->context->attribute, op, &die) ? &type_other
									    : type_from_die(die);
}

static const struct node *from_block(const Dwarf_Block *block)
{
	uint64_t value = 0;

	if (block->length > sizeof(value))
		return node_unknown();
	memcpy(&value, block->data, block->length);
	return node_constant(value);
}

static const struct node *entry_value(const struct machine *machine, Dwarf_Attribute *inner)
{
	struct expression_context context = *machine->context;
	struct place place;
	Dwarf_Op *ops;
	size_t count;

	if (!context.is_out_of_line_entry || dwarf_getlocation(inner, &ops, &count))
		return node_unknown();
	context.attribute = inner;
	context.is_out_of_line_entry = false;
	place = expression_place(&context, ops, count);
	return place.count == 1 ? place.pieces[0].node : node_unknown();
}

/* Handles the operations whose operand is fetched with dwarf_getlocation_attr(). */
static void push_indirect(struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Attribute inner;
	Dwarf_Block block;
	Dwarf_Word number;

	if (dwarf_getlocation_attr(machine->context->attribute, op, &inner))
		push(machine, node_unknown(), NULL);
	else if (op->atom == DW_OP_entry_value || op->atom == DW_OP_GNU_entry_value)
		push(machine, entry_value(machine, &inner), NULL);
	else if (op->atom == DW_OP_addrx || op->atom == DW_OP_GNU_addr_index)
		push(machine,
		     dwarf_formaddr(&inner, &number) || !number
			     ? node_unknown()
			     : node_plus(machine->context->bias, number),
		     NULL);
	else
		push(machine, dwarf_formblock(&inner, &block) ? node_unknown() : from_block(&block),
		     op->atom == DW_OP_implicit_value ? NULL : type_in(machine, op));
	machine->is_value |= op->atom == DW_OP_implicit_value;
}

static bool push_operand(struct machine *machine, const Dwarf_Op *op)
{
	const struct expression_context *context = machine->context;
	const struct node *node;
	uint8_t atom = op->atom;

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		node = node_constant(atom - DW_OP_lit0);
	else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		node = node_constant(op->number);
	else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		node = node_plus(in_register(machine, atom - DW_OP_breg0), op->number);
	else if (atom == DW_OP_bregx)
		node = node_plus(in_register(machine, op->number), op->number2);
	else if ((atom >= DW_OP_reg0 && atom <= DW_OP_reg31) || atom == DW_OP_regx)
		node = in_register(machine,
				   atom == DW_OP_regx ? op->number : (uint64_t)(atom - DW_OP_reg0));
	else if (atom == DW_OP_fbreg)
		node = node_plus(context->frame_base, op->number);
	else if (atom == DW_OP_call_frame_cfa)
		node = context->cfa;
	else if (atom == DW_OP_addr)
		node = op->number ? node_plus(context->bias, op->number) : node_unknown();
	else
		return false;
	machine->is_value |= (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) || atom == DW_OP_regx;
	push(machine, node, NULL);
	return true;
}

static const struct {
	uint8_t atom;
	bool is_swapped, is_negated, is_truth;
	enum opcode op;
} binary_operations[] = {
	{ DW_OP_plus, .op = OP_ADD },
	{ DW_OP_minus, .op = OP_SUBTRACT },
	{ DW_OP_mul, .op = OP_MULTIPLY },
	{ DW_OP_div, .op = OP_DIVIDE },
	{ DW_OP_mod, .op = OP_REMAINDER },
	{ DW_OP_and, .op = OP_AND },
	{ DW_OP_or, .op = OP_OR },
	{ DW_OP_xor, .op = OP_XOR },
	{ DW_OP_shl, .op = OP_SHIFT_LEFT },
	{ DW_OP_shr, .op = OP_SHIFT_RIGHT },
	{ DW_OP_shra, .op = OP_SHIFT_RIGHT_SIGNED },
	{ DW_OP_eq, false, true, true, OP_XOR },
	{ DW_OP_ne, false, false, true, OP_XOR },
	{ DW_OP_lt, false, false, true, OP_LESS },
	{ DW_OP_gt, true, false, true, OP_LESS },
	{ DW_OP_le, true, true, true, OP_LESS },
	{ DW_OP_ge, false, true, true, OP_LESS },
};

static bool apply_binary(struct machine *machine, uint8_t atom)
{
	const struct node *result;
	struct item a, b;
	enum opcode op;
	size_t i = 0;

	while (binary_operations[i].atom != atom)
		if (++i == ARRAY_SIZE(binary_operations))
			return false;
	b = pop(machine);
	a = pop(machine);
	op = binary_operations[i].op;
	/*
	 * Adding 1 selects the signed opcode. DWARF's generic type is signed, except in DW_OP_mod.
	 */
	if (op >= OP_DIVIDE)
		op += a.type ? a.type->is_signed : atom != DW_OP_mod;
	else if (op >= OP_SHIFT_RIGHT && a.type)
		a.node = node_extend(a.node, a.type->size * 8, atom == DW_OP_shra);
	result = binary_operations[i].is_swapped ? node_binary(op, b.node, a.node)
						 : node_binary(op, a.node, b.node);
	if (!binary_operations[i].is_truth)
		push(machine, result, a.type);
	else
		push(machine,
		     binary_operations[i].is_negated ? node_not(result)
						     : node_not(node_not(result)),
		     NULL);
	return true;
}

static const struct node *loaded(const struct node *address, uint64_t size)
{
	return size && size <= sizeof(uint64_t) ? node_unary(OP_LOAD, address, size)
						: node_unknown();
}

static void apply_unary(struct machine *machine, const Dwarf_Op *op)
{
	const struct node *minus_one = node_constant(UINT64_MAX), *sign;
	struct item top = pop(machine);

	switch (op->atom) {
	case DW_OP_drop:
		break;
	case DW_OP_plus_uconst:
		push(machine, node_plus(top.node, op->number), top.type);
		break;
	case DW_OP_neg:
	case DW_OP_not:
		push(machine,
		     node_binary(op->atom == DW_OP_neg ? OP_MULTIPLY : OP_XOR, top.node, minus_one),
		     top.type);
		break;
	case DW_OP_abs:
		sign = node_binary(OP_SHIFT_RIGHT_SIGNED, top.node, node_constant(63));
		push(machine,
		     node_binary(OP_MULTIPLY, top.node, node_binary(OP_OR, sign, node_constant(1))),
		     top.type);
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		push(machine,
		     loaded(top.node, op->atom == DW_OP_deref ? sizeof(uint64_t) : op->number),
		     NULL);
		break;
	case DW_OP_deref_type:
	case DW_OP_GNU_deref_type:
		push(machine, loaded(top.node, op->number), type_in(machine, op));
		break;
	case DW_OP_convert:
	case DW_OP_GNU_convert:
	case DW_OP_reinterpret:
	case DW_OP_GNU_reinterpret:
		push(machine, top.node, op->number ? type_in(machine, op) : NULL);
		break;
	default:
		/* Unsupported: thread-local storage, implicit pointers, DW_OP_GNU_parameter_ref. */
		machine->is_broken = true;
	}
}

/* Moves the top item below the next `count` items. */
static void move_top_down(struct machine *machine, size_t count)
{
	struct item top = peek(machine, 0);

	peek(machine, count);
	if (machine->is_broken)
		return;
	for (size_t i = 1; i <= count; i++)
		machine->stack[machine->depth - i] = machine->stack[machine->depth - i - 1];
	machine->stack[machine->depth - count - 1] = top;
}

static void apply(struct machine *machine, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_nop:
		break;
	case DW_OP_stack_value:
		machine->is_value = true;
		break;
	case DW_OP_dup:
	case DW_OP_over:
	case DW_OP_pick:
		push_item(machine, peek(machine, op->atom == DW_OP_pick ? op->number
									: op->atom == DW_OP_over));
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		move_top_down(machine, op->atom == DW_OP_swap ? 1 : 2);
		break;
	case DW_OP_regval_type:
	case DW_OP_GNU_regval_type:
		push(machine, in_register(machine, op->number), type_in(machine, op));
		break;
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
	case DW_OP_implicit_value:
	case DW_OP_const_type:
	case DW_OP_GNU_const_type:
		push_indirect(machine, op);
		break;
	default:
		if (!push_operand(machine, op) && !apply_binary(machine, op->atom))
			apply_unary(machine, op);
	}
}

/* DW_OP_skip and DW_OP_bra are 3 bytes long. Returns `end` for a jump past the last operation. */
static const Dwarf_Op *jump_target(const Dwarf_Op *jump, const Dwarf_Op *first, const Dwarf_Op *end)
{
	uint64_t offset = jump->offset + 3 + (uint64_t)(int16_t)jump->number;

	while (first < end && first->offset < offset)
		first++;
	return first;
}

/* If DW_OP_bra tests a value known only at probe time, runs both paths and selects between them. */
static struct piece run(struct machine machine, const Dwarf_Op *op, const Dwarf_Op *first,
			const Dwarf_Op *end)
{
	const struct piece nothing = { .node = node_unknown() };
	const struct node *result;

	while (op < end && !machine.is_broken) {
		const struct node *condition = op->atom == DW_OP_bra ? pop(&machine).node : NULL;

		if (++*machine.steps > MAX_STEPS)
			return nothing;
		if (condition && condition->op != OP_CONSTANT) {
			struct piece taken = run(machine, jump_target(op, first, end), first, end);
			struct piece passed = run(machine, op + 1, first, end);

			taken.node = node_choice(condition, taken.node, passed.node);
			return taken.is_address == passed.is_address ? taken : nothing;
		}
		if (op->atom == DW_OP_skip || (condition && condition->number)) {
			op = jump_target(op, first, end);
			continue;
		}
		if (!condition)
			apply(&machine, op);
		op++;
	}
	result = peek(&machine, 0).node;
	return machine.is_broken ? nothing : (struct piece){ 0, result, !machine.is_value };
}

static bool ends_piece(const Dwarf_Op *op)
{
	return op->atom == DW_OP_piece || op->atom == DW_OP_bit_piece;
}

struct place expression_place(const struct expression_context *context, const Dwarf_Op *ops,
			      size_t count)
{
	const Dwarf_Op *end = ops + count, *last;
	struct place place = { 0 };
	unsigned int steps = 0;

	for (; ops < end && place.count < MAX_PIECES; ops = last + 1) {
		struct piece piece;

		for (last = ops; last < end && !ends_piece(last);)
			last++;
		piece = run((struct machine){ context, .steps = &steps }, ops, ops, last);
		if (last == end)
			piece.bit_size = UINT64_MAX;
		else
			piece.bit_size =
				last->atom == DW_OP_piece ? last->number * 8 : last->number;
		if (last < end && last->atom == DW_OP_bit_piece && last->number2)
			piece.node = piece.is_address ? node_unknown()
						      : node_binary(OP_SHIFT_RIGHT, piece.node,
								    node_constant(last->number2));
		if (piece.node->size > LARGEST_RESULT)
			piece.node = node_unknown();
		place.pieces[place.count++] = piece;
		if (last == end)
			break;
	}
	return place;
}
