/* C's usual arithmetic conversions. Signed arithmetic, whose overflow C leaves undefined, has 64
 * bits. */
#include "probesample/expr/terms.h"

static bool fits_int(const struct node *node)
{
	return node->op != OP_CONSTANT || (int64_t)node->number == (int32_t)node->number;
}

struct operand operand_of_arithmetic(const struct node *node, enum arithmetic_type type)
{
	struct operand operand = { type_integer(type == AS_UNSIGNED_INT ? 4 : 8,
						arithmetic_is_signed(type)),
				   place_of_value(node) };

	operand.is_int = type == AS_INT && fits_int(node);
	return operand;
}

enum arithmetic_type promoted_type(const struct operand *operand)
{
	const struct type *type = operand->type;
	uint64_t bits = !type ? 0 : operand->bit_size ?: type->size * 8;

	if (operand->is_int || bits < 32)
		return AS_INT;
	if (bits > 32)
		return type->is_signed ? AS_LONG : AS_UNSIGNED_LONG;
	/* An enumerator is an int, although its enum may be unsigned. */
	if (type->kind == TYPE_ENUM && place_read(&operand->place, 32, false)->op == OP_CONSTANT &&
	    fits_int(place_read(&operand->place, 32, false)))
		return AS_INT;
	return type->is_signed ? AS_INT : AS_UNSIGNED_INT;
}

enum arithmetic_type common_type(const struct operand *left, const struct operand *right)
{
	enum arithmetic_type a = promoted_type(left), b = promoted_type(right);

	return a > b ? a : b;
}

const struct node *operand_converted(const struct operand *operand, enum arithmetic_type type,
				     struct syntax *term)
{
	const struct node *node = operand_number(operand, term);

	return type == AS_UNSIGNED_INT && promoted_type(operand) != type
		       ? node_extend(node, 32, false)
		       : node;
}

/* A decimal number is never an unsigned int unless it says so. A time is a long. */
struct operand operand_of_literal(const struct syntax *term)
{
	bool is_quoted = term->source[term->at] == '\'';
	const char *text = is_quoted ? "" : term->text;
	bool is_time = strchr(text, 's'), is_long = is_time || strpbrk(text, "lL"),
	     is_unsigned = !is_time && strpbrk(text, "uU");
	enum arithmetic_type type =
		is_unsigned || term->number > INT64_MAX ? AS_UNSIGNED_LONG : AS_LONG;

	if (!is_long && !is_unsigned && term->number <= INT32_MAX)
		type = AS_INT;
	else if (!is_long && (is_unsigned || *text == '0') && term->number <= UINT32_MAX)
		type = AS_UNSIGNED_INT;
	return operand_of_arithmetic(node_constant(term->number), type);
}
