/* Warns of expressions that are valid, but that their types keep from meaning what they say. */
#include "lib/base/notes.h"
#include "probesample/expr/terms.h"

#define DEEPEST_MEMBER 4

struct comparison {
	const struct syntax *term, *variable;
	const struct operand *operand;
	int64_t constant;
	/* Whether it holds if the variable is less than the constant, equal to it, or greater. */
	bool if_less, if_equal, if_greater;
};

static bool has_big_endian_member(const struct type *type, int depth)
{
	if (type->kind == TYPE_STRUCT && depth < DEEPEST_MEMBER)
		vector_for_each(member, &type_expanded(type)->members)
			if (has_big_endian_member(member->type, depth + 1))
				return true;
	return type->is_big_endian;
}

void warn_if_big_endian(const struct binding *binding, const struct operand *operand,
			const struct syntax *term)
{
	const struct type *type = operand->type;

	if (binding->is_quiet || !type || !has_big_endian_member(type, 0))
		return;
	if (!type->is_big_endian)
		note_warn("byte_order",
			  "%s has members in network byte order, which are shown as they lie in "
			  "memory: name them, in ntohs(), ntohl() or ip().",
			  syntax_text(term));
	else
		note_warn("byte_order",
			  "%s is in network byte order, and is read as it lies in memory: for its "
			  "number, write %s(%s)%s.",
			  syntax_text(term),
			  type->size == 2   ? "ntohs"
			  : type->size == 4 ? "ntohl"
					    : "ntohll",
			  syntax_text(term), type->size == 4 ? ", and for an address ip()" : "");
}

void warn_of_untyped(const struct binding *binding, const char *name)
{
	if (!binding->is_quiet)
		note_warn("untyped_value",
			  "%s has no known type, so it is read as the whole register: for a "
			  "negative int, write (int)%s, and for a long, (long)%s",
			  name, name, name);
}

static const struct node *value_of(const struct operand *operand)
{
	return operand->type && !operand->string && type_is_scalar(operand->type)
		       ? operand_number(operand, NULL)
		       : node_unknown();
}

static char *remedy_for(const struct comparison *comparison)
{
	const struct type *type = comparison->operand->type;
	const char *text = syntax_text(comparison->variable);

	if (type->kind == TYPE_POINTER)
		return xasprintf("for an error pointer, write is_err(%s)", text);
	if (comparison->operand->bit_size || (comparison->constant > 0 && !type->is_signed))
		return xasprintf("it has %u bits",
				 (unsigned int)(comparison->operand->bit_size ?: type->size * 8));
	return xasprintf("to read it as %ssigned, write (%c%u)%s", type->is_signed ? "un" : "",
			 type->is_signed ? 'u' : 's', (unsigned int)type->size * 8, text);
}

static void warn_of_range(const struct comparison *comparison)
{
	const struct type *type = comparison->operand->type;
	uint64_t bits = comparison->operand->bit_size ?: type->size * 8;
	__int128 least = type->is_signed ? -(((__int128)1 << bits) / 2) : 0,
		 most = least + ((__int128)1 << bits) - 1;
	__int128 constant = bits == 64 && !type->is_signed
				    ? (__int128)(uint64_t)comparison->constant
				    : comparison->constant;
	bool can_be[2] = { false };
	char *remedy;

	can_be[comparison->if_less] |= least < constant;
	can_be[comparison->if_equal] |= least <= constant && constant <= most;
	can_be[comparison->if_greater] |= most > constant;
	if (can_be[false] && can_be[true])
		return;
	remedy = remedy_for(comparison);
	note_warn("constant_condition", "%s is %s true, since %s is %s: %s.",
		  syntax_text(comparison->term), can_be[true] ? "always" : "never",
		  syntax_text(comparison->variable), type_text(type), remedy);
	free(remedy);
}

static void warn_of_comparison(const struct binding *binding, const struct syntax *term,
			       const struct operand *left, const struct operand *right)
{
	bool is_reversed = value_of(left)->op == OP_CONSTANT, is_unequal = *term->text == '!';
	const struct node *constant = value_of(is_reversed ? left : right);
	struct comparison comparison = {
		term,
		is_reversed ? term->b : term->a,
		is_reversed ? right : left,
		(int64_t)constant->number,
		is_unequal || *term->text == (is_reversed ? '>' : '<'),
		!is_unequal && term->text[1] == '=',
		is_unequal || *term->text == (is_reversed ? '<' : '>'),
	};
	const struct operand *operand = comparison.operand;

	if (constant->op != OP_CONSTANT || value_of(operand)->op <= OP_UNKNOWN ||
	    operand->bit_size > 64)
		return;
	if (common_type(left, right) == AS_UNSIGNED_INT && !operand->type->is_signed)
		comparison.constant = (uint32_t)comparison.constant;
	else if (common_type(left, right) == AS_UNSIGNED_INT)
		return;
	if (!operand->untyped_name)
		warn_of_range(&comparison);
	else if ((comparison.constant < 0 && comparison.constant >= INT32_MIN) ||
		 (!comparison.constant && comparison.if_less != comparison.if_greater &&
		  (comparison.if_less || comparison.if_equal)))
		warn_of_untyped(binding, operand->untyped_name);
}

/* Byte order does not matter to a test of bits against a value in the same order, or against 0. */
static bool is_in_either_order(const struct operand *operand)
{
	return !operand->type || operand->type->is_big_endian ||
	       value_of(operand) == node_constant(0);
}

void warn_of_operands(const struct binding *binding, const struct syntax *term,
		      const struct operand *left, const struct operand *right)
{
	const char *op = term->text;
	bool is_logical = !strcmp(op, "&&") || !strcmp(op, "||");
	bool is_ordering = strchr("<>", *op) && op[1] != *op;

	if (binding->is_quiet || is_logical)
		return;
	if (!strchr("=!&|^", *op) || !is_in_either_order(left) || !is_in_either_order(right)) {
		warn_if_big_endian(binding, left, term->a);
		warn_if_big_endian(binding, right, term->b);
	}
	if (is_ordering || strchr("=!", *op))
		warn_of_comparison(binding, term, left, right);
}
