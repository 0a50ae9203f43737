/* Checks types and applies operators, turning a syntax tree into expression nodes. */
#include "probesample/expr/bind.h"

#include "probesample/expr/counted.h"
#include "probesample/expr/glob.h"
#include "probesample/expr/lookup.h"

static struct operand bind_as_declared(struct binding *binding, struct syntax *term);

static struct operand bind(struct binding *binding, struct syntax *term)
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
	subscript = term->b ? bind(binding, term->b) : operand_of_integer(node_constant(0), true);
	index = operand_number(&subscript, term->b ?: term);
	return base.type ? operand_element(&base, index, term) : base;
}

static const struct node *bind_number(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind(binding, term);

	return operand_number(&operand, term);
}

static struct operand bind_after(struct binding *binding, struct syntax *term)
{
	bool was_after = binding->is_after;
	struct operand operand;

	if (!binding->at_return)
		return bind_failed(term, "after() needs --return");
	binding->is_after = binding->has_after = true;
	operand = bind(binding, term->a);
	binding->is_after = was_after;
	return operand;
}

static struct operand bind_call(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind(binding, term->a);
	const struct node *node;

	if (!strcmp(term->text, "len"))
		return operand_length(&operand, term);
	if (!strcmp(term->text, "defined")) {
		node = operand.type && operand.type->kind == TYPE_POINTER && !operand.string
			       ? operand_number(&operand, term->a)
			       : operand_value(&operand, term->a).node;
		return operand_of_integer(node_unary(OP_DEFINED, node, 0), true);
	}
	if (term->b)
		node = node_counted(operand_start(&operand, term->a), bind_number(binding, term->b),
				    COUNTED_TEXT);
	else if (operand.type && operand_holds_text(&operand, true))
		node = operand_string(&operand, term->a);
	else
		node = node_unary(OP_STRING, operand_number(&operand, term->a), 0);
	return operand_of_string(node);
}

/* Narrower values are widened first, so only a 64-bit unsigned one makes an operation unsigned. */
static bool is_unsigned(const struct operand *operand)
{
	return operand->type && operand->type->size == 8 && !operand->type->is_signed;
}

static struct operand bind_prefix(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind(binding, term->a);
	const struct node *node = operand_number(&operand, term->a);

	if (*term->text == '!')
		return operand_of_integer(node_not(node), true);
	binding->has_negation |= *term->text == '-';
	node = node_binary(*term->text == '-' ? OP_MULTIPLY : OP_XOR, node,
			   node_constant(UINT64_MAX));
	return operand_of_integer(node, !is_unsigned(&operand));
}

static struct operand compare_text(struct binding *binding, struct syntax *term)
{
	bool is_glob = strchr(term->text, '~'), is_reversed = term->a->kind == SYNTAX_TEXT;
	struct syntax *text = is_reversed ? term->a : term->b,
		      *other = is_reversed ? term->b : term->a;
	struct operand operand = bind(binding, other);
	const struct node *node;
	struct glob glob;

	if (text->kind != SYNTAX_TEXT || (is_glob && is_reversed))
		return bind_failed(term, "'%s' needs a pattern in quotes on its right", term->text);
	if (!is_glob && strcmp(term->text, "==") != 0 && strcmp(term->text, "!=") != 0)
		return bind_failed(term, "strings are compared with ==, !=, ~ and !~");
	if (is_glob && glob_compile(&glob, text->text))
		return bind_failed(text, "%s", error_message());
	node = node_compare_text(is_glob ? OP_MATCHES_TEXT : OP_EQUALS_TEXT,
				 operand_string(&operand, other), text->text);
	return operand_of_integer(*term->text == '!' ? node_not(node) : node, true);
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

static bool steps_by_elements(const struct operand *operand)
{
	return operand->type && operand->type->kind == TYPE_POINTER &&
	       type_expanded(type_expanded(operand->type)->target)->size > 1;
}

static struct operand bind_infix(struct binding *binding, struct syntax *term)
{
	struct operand left, right;
	const struct node *a, *b, *result;
	enum opcode op;
	bool is_signed;
	size_t i = 0;

	while (i < ARRAY_SIZE(operations) && strcmp(operations[i].text, term->text) != 0)
		i++;
	if (i == ARRAY_SIZE(operations) || term->a->kind == SYNTAX_TEXT ||
	    term->b->kind == SYNTAX_TEXT)
		return compare_text(binding, term);
	op = operations[i].op;
	left = bind(binding, term->a);
	right = bind(binding, term->b);
	if ((op == OP_ADD || op == OP_SUBTRACT) &&
	    (steps_by_elements(&left) || steps_by_elements(&right)))
		return bind_failed(term,
				   "there is no pointer arithmetic: write p[i], or cast to u64");
	a = operand_number(&left, term->a);
	b = operand_number(&right, term->b);
	is_signed = !is_unsigned(&left) &&
		    (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT || !is_unsigned(&right));
	op += op >= OP_SHIFT_RIGHT && is_signed;
	result = operations[i].is_swapped ? node_binary(op, b, a) : node_binary(op, a, b);
	if (!operations[i].is_truth)
		return operand_of_integer(result, is_signed);
	return operand_of_integer(operations[i].is_negated ? node_not(result)
							   : node_unary(OP_NONZERO, result, 0),
				  true);
}

static struct operand bind_cast(struct binding *binding, struct syntax *term)
{
	const char *uncast_before = binding->uncast_name;
	const struct node *node = bind_number(binding, term->a);

	binding->uncast_name = uncast_before;
	return (struct operand){ type_integer(term->number, term->is_signed),
				 place_of_value(node) };
}

static struct operand bind_as_declared(struct binding *binding, struct syntax *term)
{
	switch (term->kind) {
	case SYNTAX_NUMBER:
		return operand_of_integer(node_constant(term->number), term->number <= INT64_MAX);
	case SYNTAX_NAME:
		return name_bind(binding, term);
	case SYNTAX_MEMBER:
		return bind_member(binding, term);
	case SYNTAX_INDEX:
		return bind_index(binding, term);
	case SYNTAX_CAST:
		return bind_cast(binding, term);
	case SYNTAX_CALL:
		return strcmp(term->text, "after") != 0 ? bind_call(binding, term)
							: bind_after(binding, term);
	case SYNTAX_PREFIX:
		return bind_prefix(binding, term);
	case SYNTAX_INFIX:
		return bind_infix(binding, term);
	default:
		return bind_failed(term, "a string in quotes can only be compared with a value");
	}
}

struct value bind_value(struct binding *binding, struct syntax *syntax)
{
	struct operand operand = bind(binding, syntax);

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
	return type_is_scalar(type) &&
	       place_read(&variable->place, type->size * 8, false)->op != OP_UNKNOWN;
}
