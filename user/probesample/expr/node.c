/* Constructs expression nodes, folding constants and sharing equal nodes. */
#include "probesample/expr/node.h"

#include <string.h>

#include "lib/base/table.h"

#define LARGEST_SIZE 1000000

static struct table nodes;

static bool is_division(enum opcode op)
{
	return op >= OP_DIVIDE && op <= OP_REMAINDER_SIGNED;
}

static bool is_shift(enum opcode op)
{
	return op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT || op == OP_SHIFT_RIGHT_SIGNED;
}

static bool can_fail(const struct node *node)
{
	if (is_division(node->op) || is_shift(node->op))
		return !node->b || node->b->op != OP_CONSTANT;
	return node->op == OP_UNKNOWN || node->op == OP_LOAD || node->op == OP_STRING ||
	       (node->op == OP_MATCHES_TEXT && node->a->op == OP_STRING);
}

static const struct node *make(struct node wanted)
{
	const uint64_t key[] = { wanted.op, wanted.number, (uintptr_t)wanted.a, (uintptr_t)wanted.b,
				 (uintptr_t)wanted.text };
	const struct node *children[] = { wanted.a, wanted.b };
	bool is_new;
	struct node *node = table_get(&nodes, key, sizeof(key), sizeof(*node), &is_new);

	if (!is_new)
		return node;
	*node = wanted;
	node->size = 1;
	node->may_be_unknown = can_fail(node);
	node->needs_return = node->op >= OP_RESULT && node->op <= OP_ZERO_AT_RETURN;
	node->reads_task_fields = node->op >= OP_PID && node->op <= OP_COMM;
	node->reads_memory = node->op == OP_LOAD;
	node->follows_task = node->op == OP_TASK;
	for (size_t i = 0; i < 2 && children[i]; i++) {
		node->reads_memory |= children[i]->reads_memory;
		node->follows_task |= children[i]->follows_task;
		node->size += children[i]->size;
		node->may_be_unknown |= children[i]->may_be_unknown && node->op != OP_DEFINED;
		node->needs_return |= children[i]->needs_return;
		node->reads_task_fields |= children[i]->reads_task_fields;
	}
	if (node->size > LARGEST_SIZE)
		node->size = LARGEST_SIZE;
	return node;
}

const struct node *node_leaf(enum opcode op, uint64_t number)
{
	return make((struct node){ op, number });
}

static bool is_truth_value(const struct node *a)
{
	if (a->op == OP_XOR)
		return a->b == node_constant(1) && is_truth_value(a->a);
	return (a->op >= OP_EQUALS_TEXT && a->op <= OP_DEFINED) || a->op == OP_LOGICAL_AND ||
	       a->op == OP_LOGICAL_OR || a->op >= OP_LESS;
}

const struct node *node_unary(enum opcode op, const struct node *a, uint64_t number)
{
	if (op == OP_DEFINED && (a->op == OP_UNKNOWN || !a->may_be_unknown))
		return node_constant(a->op != OP_UNKNOWN);
	if (a->op == OP_UNKNOWN || (op == OP_NONZERO && is_truth_value(a)))
		return a;
	if (op == OP_NONZERO && a->op == OP_CONSTANT)
		return node_constant(a->number != 0);
	if (op == OP_BYTE_SWAP && a->op == OP_CONSTANT)
		return node_constant(swap_bytes(a->number, number));
	return make((struct node){ op, number, a });
}

const struct node *node_counted(const struct node *data, const struct node *length, uint64_t format)
{
	return data->op == OP_UNKNOWN || length->op == OP_UNKNOWN
		       ? node_unknown()
		       : make((struct node){ OP_STRING, format, data, length });
}

const struct node *node_compare_text(enum opcode op, const struct node *string, const char *text)
{
	return string->op == OP_UNKNOWN
		       ? string
		       : make((struct node){ op, .a = string, .text = intern(text) });
}

static uint64_t compute(enum opcode op, uint64_t a, uint64_t b)
{
	switch (op) {
	case OP_ADD:
		return a + b;
	case OP_SUBTRACT:
		return a - b;
	case OP_MULTIPLY:
	case OP_WHEN:
		return a * b;
	case OP_AND:
	case OP_LOGICAL_AND:
		return a & b;
	case OP_OR:
	case OP_LOGICAL_OR:
		return a | b;
	case OP_XOR:
		return a ^ b;
	case OP_SHIFT_LEFT:
		return a << (b & 63);
	case OP_SHIFT_RIGHT:
		return a >> (b & 63);
	case OP_SHIFT_RIGHT_SIGNED:
		return (uint64_t)((int64_t)a >> (b & 63));
	case OP_LESS:
		return a < b;
	case OP_LESS_SIGNED:
		return (int64_t)a < (int64_t)b;
	case OP_DIVIDE:
		return b ? a / b : 0;
	case OP_REMAINDER:
		return b ? a % b : 0;
	case OP_DIVIDE_SIGNED:
		return b + 1 > 1 ? (uint64_t)((int64_t)a / (int64_t)b) : a * b;
	default:
		return b + 1 > 1 ? (uint64_t)((int64_t)a % (int64_t)b) : 0;
	}
}

bool node_compute(enum opcode op, uint64_t a, uint64_t b, uint64_t *result)
{
	*result = compute(op, a, b);
	return !(is_division(op) && !b) && !(is_shift(op) && b > 63);
}

/* An unknown operand makes the result unknown, as do division by zero and a shift past 63. */
static bool is_surely_unknown(enum opcode op, const struct node *a, const struct node *b)
{
	if (op == OP_LOGICAL_AND || op == OP_LOGICAL_OR)
		return a->op == OP_UNKNOWN && b->op == OP_UNKNOWN;
	if ((a->op == OP_UNKNOWN && op != OP_WHEN) || b->op == OP_UNKNOWN)
		return true;
	return b->op == OP_CONSTANT &&
	       ((is_division(op) && !b->number) || (is_shift(op) && b->number > 63));
}

static const struct node *simplify_logic(enum opcode op, const struct node *a, const struct node *b)
{
	const struct node *constant = a->op == OP_CONSTANT ? a : b, *other = constant == a ? b : a;

	if (constant->op != OP_CONSTANT)
		return make((struct node){ op, 0, a, b });
	return constant->number == (op == OP_LOGICAL_OR) ? constant : other;
}

const struct node *node_binary(enum opcode op, const struct node *a, const struct node *b)
{
	bool keeps_a =
		op == OP_ADD || op == OP_SUBTRACT || op == OP_OR || op == OP_XOR || is_shift(op);

	if (is_surely_unknown(op, a, b))
		return node_unknown();
	if (op == OP_LOGICAL_AND || op == OP_LOGICAL_OR)
		return simplify_logic(op, node_unary(OP_NONZERO, a, 0),
				      node_unary(OP_NONZERO, b, 0));
	if (b->op != OP_CONSTANT)
		return make((struct node){ op, 0, a, b });
	if (op == OP_WHEN)
		return b->number ? a : b;
	if (a->op == OP_CONSTANT)
		return node_constant(compute(op, a->number, b->number));
	if ((keeps_a && !b->number) || (op == OP_MULTIPLY && b->number == 1))
		return a;
	if (op == OP_ADD && a->op == OP_ADD && a->b->op == OP_CONSTANT)
		return node_plus(a->a, a->b->number + b->number);
	return make((struct node){ op, 0, a, b });
}

const struct node *node_extend(const struct node *a, uint64_t bits, bool is_signed)
{
	const struct node *shift = node_constant(bits < 64 ? 64 - bits : 0);

	return node_binary(OP_SHIFT_RIGHT + is_signed, node_binary(OP_SHIFT_LEFT, a, shift), shift);
}

/* `otherwise` is on the left, so that a chain of choices has few values pending. */
const struct node *node_choice(const struct node *condition, const struct node *then,
			       const struct node *otherwise)
{
	condition = node_unary(OP_NONZERO, condition, 0);
	if (condition->op == OP_CONSTANT)
		return condition->number ? then : otherwise;
	return node_binary(OP_OR, node_binary(OP_WHEN, otherwise, node_not(condition)),
			   node_binary(OP_WHEN, then, condition));
}

void nodes_free_all(void)
{
	table_clear(&nodes, NULL);
}
