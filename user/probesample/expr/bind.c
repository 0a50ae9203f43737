/* Checks types and applies operators, turning a syntax tree into expression nodes. */
#include "probesample/expr/bind.h"

#include "probesample/expr/lookup.h"
#include "probesample/expr/terms.h"

static struct operand bind_as_declared(struct binding *binding, struct syntax *term);

struct operand bind_term(struct binding *binding, struct syntax *term)
{
	return operand_resolved(bind_as_declared(binding, term));
}

static struct operand bind_member(struct binding *binding, struct syntax *term)
{
	struct operand base;

	if (name_find_in_package(binding, term, &base))
		return base;
	base = bind_as_declared(binding, term->a);
	return base.type ? operand_member(binding, &base, term) : base;
}

/* `*x` undoes a reference. An index applies to what it refers to, if that has elements. */
static struct operand bind_index(struct binding *binding, struct syntax *term)
{
	struct operand base = bind_as_declared(binding, term->a), subscript;
	const struct node *index;

	if (!base.type || !base.type->is_reference || term->b)
		base = operand_resolved(base);
	subscript =
		term->b ? bind_term(binding, term->b) : operand_of_integer(node_constant(0), true);
	index = operand_number(&subscript, term->b ?: term);
	return base.type ? operand_element(&base, index, term) : base;
}

const struct node *bind_number(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind_term(binding, term);

	return operand_number(&operand, term);
}

static struct operand bind_prefix(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind_term(binding, term->a);
	const struct node *node = operand_number(&operand, term->a);

	if (*term->text == '!')
		return operand_of_arithmetic(node_not(node), AS_INT);
	if (*term->text == '-')
		warn_if_big_endian(binding, &operand, term->a);
	node = node_binary(*term->text == '-' ? OP_MULTIPLY : OP_XOR, node,
			   node_constant(UINT64_MAX));
	return operand_of_arithmetic(node, promoted_type(&operand));
}

static const struct {
	const char *text;
	enum opcode op;
	bool is_swapped, is_negated, is_truth;
} operations[] = {
	{ "+", OP_ADD },
	{ "-", OP_SUBTRACT },
	{ "*", OP_MULTIPLY },
	{ "/", OP_DIVIDE },
	{ "%", OP_REMAINDER },
	{ "&", OP_AND },
	{ "|", OP_OR },
	{ "^", OP_XOR },
	{ "<<", OP_SHIFT_LEFT },
	{ ">>", OP_SHIFT_RIGHT },
	{ "&&", OP_LOGICAL_AND, .is_truth = true },
	{ "||", OP_LOGICAL_OR, .is_truth = true },
	{ "==", OP_XOR, false, true, true },
	{ "!=", OP_XOR, false, false, true },
	{ "<", OP_LESS, false, false, true },
	{ ">", OP_LESS, true, false, true },
	{ "<=", OP_LESS, true, true, true },
	{ ">=", OP_LESS, false, true, true },
};

static bool is_pointer(const struct operand *operand)
{
	return operand->type && operand->type->kind == TYPE_POINTER;
}

static struct operand bind_alternative(struct binding *binding, struct syntax *term)
{
	if (term->kind != SYNTAX_TEXT)
		return operand_decayed(bind_term(binding, term));
	return (struct operand){ type_of_labels(),
				 place_of_value(node_constant(type_label(term->text))) };
}

static bool is_label(const struct operand *operand)
{
	return operand->type == type_of_labels();
}

static struct operand bind_choice(struct binding *binding, struct syntax *term)
{
	const struct node *condition = bind_number(binding, term->a), *node;
	struct operand then = bind_alternative(binding, term->b->a),
		       otherwise = bind_alternative(binding, term->b->b);

	if (then.string || otherwise.string)
		return bind_failed(term, "?: chooses no strings: write str(x ? p : q)");
	if (then.type && otherwise.type && is_label(&then) != is_label(&otherwise))
		return bind_failed(term, "if one side of ?: is a text in quotes, both must be");
	node = node_choice(condition, operand_number(&then, term->b->a),
			   operand_number(&otherwise, term->b->b));
	/* A side that this site lacks is unknown, which matters only if it is chosen. */
	then = then.type ? then : otherwise;
	otherwise = otherwise.type ? otherwise : then;
	if ((then.type == otherwise.type && !then.is_int && !then.bit_size) || is_pointer(&then) ||
	    is_pointer(&otherwise))
		return (struct operand){ is_pointer(&then) ? then.type : otherwise.type,
					 place_of_value(node) };
	return operand_of_arithmetic(node, common_type(&then, &otherwise));
}

static struct operand bind_infix(struct binding *binding, struct syntax *term)
{
	struct operand left, right, sum;
	const struct node *a, *b, *result;
	enum opcode op;
	enum arithmetic_type type;
	bool is_shift;
	size_t i = 0;

	while (i < ARRAY_SIZE(operations) && strcmp(operations[i].text, term->text) != 0)
		i++;
	if (i == ARRAY_SIZE(operations) || term->a->kind == SYNTAX_TEXT ||
	    term->b->kind == SYNTAX_TEXT)
		return bind_text_test(binding, term);
	op = operations[i].op;
	left = operand_decayed(bind_term(binding, term->a));
	right = operand_decayed(bind_term(binding, term->b));
	warn_of_operands(binding, term, &left, &right);
	if ((op == OP_ADD || op == OP_SUBTRACT) && (is_pointer(&left) || is_pointer(&right)))
		return bind_pointer_sum(term, &left, &right);
	is_shift = op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT;
	type = is_shift ? promoted_type(&left) : common_type(&left, &right);
	if (op == OP_LOGICAL_AND || op == OP_LOGICAL_OR)
		type = AS_LONG;
	a = operand_converted(&left, type, term->a);
	b = operand_converted(&right, is_shift ? AS_LONG : type, term->b);
	/* C leaves this undefined, and it can only be meant as in `high << 32 | low`. */
	if (op == OP_SHIFT_LEFT && type < AS_LONG && b->op == OP_CONSTANT && b->number >= 32)
		type = type == AS_INT ? AS_LONG : AS_UNSIGNED_LONG;
	op += op >= OP_SHIFT_RIGHT && arithmetic_is_signed(type);
	result = operations[i].is_swapped ? node_binary(op, b, a) : node_binary(op, a, b);
	if (!operations[i].is_truth) {
		sum = operand_of_arithmetic(result, type);
		if (op == OP_ADD || op == OP_SUBTRACT)
			sum.untyped_name = left.untyped_name ?: right.untyped_name;
		/* A masked value stays in its byte order. */
		else if (op == OP_AND && left.type && left.type->is_big_endian)
			sum = (struct operand){ left.type, sum.place };
		return sum;
	}
	return operand_of_arithmetic(operations[i].is_negated ? node_not(result)
							      : node_unary(OP_NONZERO, result, 0),
				     AS_INT);
}

static struct operand bind_as_declared(struct binding *binding, struct syntax *term)
{
	switch (term->kind) {
	case SYNTAX_NUMBER:
		return operand_of_literal(term);
	case SYNTAX_NAME:
		return name_bind(binding, term);
	case SYNTAX_MEMBER:
		return bind_member(binding, term);
	case SYNTAX_INDEX:
		return bind_index(binding, term);
	case SYNTAX_CAST:
		return bind_cast(binding, term);
	case SYNTAX_SIZEOF:
		return bind_sizeof(binding, term);
	case SYNTAX_CALL:
		return bind_call(binding, term);
	case SYNTAX_PREFIX:
		return (*term->text == '&' ? bind_address : bind_prefix)(binding, term);
	case SYNTAX_INFIX:
		return (*term->text == '?' ? bind_choice : bind_infix)(binding, term);
	default:
		return bind_failed(term, "a string in quotes can only be compared with a value");
	}
}

struct value bind_value(struct binding *binding, struct syntax *syntax)
{
	struct operand operand = bind_term(binding, syntax);

	warn_if_big_endian(binding, &operand, syntax);
	return operand_value(&operand, syntax);
}

const struct node *bind_condition(struct binding *binding, struct syntax *syntax)
{
	return node_unary(OP_NONZERO, bind_number(binding, syntax), 0);
}

int bind_check(const struct syntax *syntax, size_t site_count)
{
	if (!syntax)
		return 0;
	if (syntax->problem && syntax->failures >= site_count)
		return error_usage("column %zu: %s", syntax->at + 1, syntax->problem);
	return bind_check(syntax->a, site_count) ?: bind_check(syntax->b, site_count);
}

bool variable_is_readable(const struct variable *variable)
{
	const struct type *type = variable->type;
	struct elements elements;

	if (object_elements(&(struct object){ type, variable->place }, &elements))
		return elements.data->op != OP_UNKNOWN && elements.length->op != OP_UNKNOWN;
	if (type->kind == TYPE_STRUCT || type->kind == TYPE_ARRAY)
		return place_read(&variable->place, 8, false)->op != OP_UNKNOWN;
	return (type_is_scalar(type) || type->kind == TYPE_FLOAT) &&
	       place_read(&variable->place, type->size * 8, false)->op != OP_UNKNOWN;
}
