/* Binds casts, sizeof, & and pointer arithmetic. */
#include "probesample/expr/lookup.h"
#include "probesample/expr/terms.h"

static const struct type *find_type(const struct binding *binding, const char *name)
{
	const struct scope *scope = binding->scope;
	const struct type *type = type_builtin(name);

	if (!type && scope->find_type)
		type = scope->find_type(scope, name);
	return type || !binding->outer ? type : binding->outer->find_type(binding->outer, name);
}

/* The type that a cast or sizeof names, or NULL. */
static const struct type *bind_type(const struct binding *binding, struct syntax *term)
{
	const struct type *type = find_type(binding, term->text);

	if (!type)
		bind_failed(term, "unknown type '%s'%s", term->text,
			    binding->scope->is_untyped ? ": there is no debug information" : "");
	else if (type == &type_ambiguous)
		return bind_failed(term, "source files define '%s' in different ways", term->text)
			.type;
	for (uint64_t stars = term->number; type && stars; stars--)
		type = type_pointer_to(type);
	return type;
}

struct operand operand_decayed(struct operand operand)
{
	if (!operand.type || operand.type->kind != TYPE_ARRAY)
		return operand;
	return (struct operand){ type_pointer_to(type_expanded(operand.type)->target),
				 place_of_value(place_address(&operand.place)) };
}

struct operand bind_cast(struct binding *binding, struct syntax *term)
{
	struct operand operand = operand_decayed(bind_term(binding, term->a));
	const struct node *node = operand_number(&operand, term->a);
	const struct type *type = bind_type(binding, term);

	if (type && !type_is_scalar(type))
		return bind_failed(term,
				   "a cast gives an integer or a pointer: to read a %s at p, "
				   "write *(%s *)p",
				   term->text, term->text);
	if (type && !strcmp(type->name ?: "", "_Bool"))
		node = node_unary(OP_NONZERO, node, 0);
	return (struct operand){ type, place_of_value(node) };
}

struct operand bind_sizeof(struct binding *binding, struct syntax *term)
{
	const struct type *type = term->a ? NULL : bind_type(binding, term);

	/* The parser cannot tell a typedef from a variable. */
	if (term->a && term->a->kind == SYNTAX_NAME && !scope_find(binding->scope, term->a->text))
		type = find_type(binding, term->a->text);
	if (term->a && (!type || type == &type_ambiguous))
		type = bind_term(binding, term->a).type;
	if (!type)
		return (struct operand){ 0 };
	if (!type_expanded(type)->size)
		return bind_failed(term, "the size of %s is not known", type_text(type));
	return operand_of_integer(node_constant(type->size), false);
}

struct operand bind_address(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind_term(binding, term->a);

	if (!operand.type)
		return operand;
	if (operand.type->is_reference)
		operand = operand_target(&operand);
	if (operand.bit_size || operand.string)
		return bind_failed(term, "%s has no address", syntax_text(term->a));
	return (struct operand){ type_pointer_to(operand.type),
				 place_of_value(place_address(&operand.place)) };
}

static bool is_pointer(const struct operand *operand)
{
	return operand->type && operand->type->kind == TYPE_POINTER;
}

/* As in GNU C, void has a size of 1. */
static uint64_t step_of(const struct operand *pointer)
{
	const struct type *target = type_expanded(type_expanded(pointer->type)->target);

	return target->kind == TYPE_OTHER ? 1 : target->size;
}

struct operand bind_pointer_sum(struct syntax *term, const struct operand *left,
				const struct operand *right)
{
	const struct node *a = operand_number(left, term->a), *b = operand_number(right, term->b);
	const struct operand *pointer = is_pointer(left) ? left : right;
	const struct node *step = node_constant(step_of(pointer));
	bool adds = *term->text == '+';

	if (!step->number)
		return bind_failed(term, "the size of %s is not known: cast the pointer to u64",
				   type_text(pointer->type->target));
	if (is_pointer(left) && is_pointer(right) && !adds && step_of(right) == step->number)
		return operand_of_integer(
			node_binary(OP_DIVIDE_SIGNED, node_binary(OP_SUBTRACT, a, b), step), true);
	if (is_pointer(right) && (is_pointer(left) || !adds))
		return step->number == 1 && step_of(right) == 1
			       ? operand_of_integer(node_binary(adds ? OP_ADD : OP_SUBTRACT, a, b),
						    false)
			       : bind_failed(term, "C has no such pointer arithmetic: cast to u64");
	return (struct operand){
		type_pointer_to(pointer->type->target),
		place_of_value(node_binary(adds ? OP_ADD : OP_SUBTRACT, pointer == left ? a : b,
					   node_binary(OP_MULTIPLY, pointer == left ? b : a, step)))
	};
}
