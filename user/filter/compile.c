#include "filter/compile.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

/* As in C, an operation is unsigned if either side is a 64-bit unsigned value. */
enum result_rule {
	ARITHMETIC,
	SHIFT,
	TRUTH,
};

struct binary_operator {
	const char *text;
	int precedence;
	enum filter_opcode opcode;
	enum result_rule rule;
};

/* Longer spellings first. */
static const struct binary_operator operators[] = {
	{ "||", 1, OP_LOGICAL_OR, TRUTH },   { "&&", 2, OP_LOGICAL_AND, TRUTH },
	{ "==", 6, OP_EQUAL, TRUTH },	     { "!=", 6, OP_NOT_EQUAL, TRUTH },
	{ "<=", 7, OP_LESS_EQUAL, TRUTH },   { ">=", 7, OP_GREATER_EQUAL, TRUTH },
	{ "<<", 8, OP_SHIFT_LEFT, SHIFT },   { ">>", 8, OP_SHIFT_RIGHT, SHIFT },
	{ "|", 3, OP_OR, ARITHMETIC },	     { "^", 4, OP_XOR, ARITHMETIC },
	{ "&", 5, OP_AND, ARITHMETIC },	     { "<", 7, OP_LESS, TRUTH },
	{ ">", 7, OP_GREATER, TRUTH },	     { "+", 9, OP_ADD, ARITHMETIC },
	{ "-", 9, OP_SUBTRACT, ARITHMETIC }, { "*", 10, OP_MULTIPLY, ARITHMETIC },
	{ "/", 10, OP_DIVIDE, ARITHMETIC },  { "%", 10, OP_REMAINDER, ARITHMETIC },
};

static const struct {
	const char *name;
	struct value_type type;
} casts[] = {
	{ "s8", { 8, true } },	     { "u8", { 8, false } },   { "s16", { 16, true } },
	{ "u16", { 16, false } },    { "s32", { 32, true } },  { "u32", { 32, false } },
	{ "s64", { 64, true } },     { "u64", { 64, false } }, { "short", { 16, true } },
	{ "int", { 32, true } },     { "long", { 64, true } }, { "unsigned", { 32, false } },
	{ "size_t", { 64, false } },
};

/* Parsing functions return one of these, or a negative errno. */
enum {
	SIGNED_VALUE,
	UNSIGNED_VALUE,
};

struct compiler {
	const char *next;
	const struct signature *signature;
	struct filter *filter;
	unsigned int depth, nesting, casts;
};

static int parse_binary(struct compiler *compiler, int lowest_precedence);
static int parse_unary(struct compiler *compiler);

static char peek(struct compiler *compiler)
{
	while (isspace((unsigned char)*compiler->next))
		compiler->next++;
	return *compiler->next;
}

static bool skip_if(struct compiler *compiler, char expected)
{
	bool found = peek(compiler) == expected;

	compiler->next += found;
	return found;
}

static size_t word_length(struct compiler *compiler)
{
	size_t length = 0;

	peek(compiler);
	while (isalnum((unsigned char)compiler->next[length]) || compiler->next[length] == '_')
		length++;
	return length;
}

static int emit(struct compiler *compiler, enum filter_opcode opcode, uint64_t operand)
{
	struct filter_code *code = &compiler->filter->code;

	if (code->length == FILTER_MAX_STEPS)
		return error_usage("too long: the limit is %d operations", FILTER_MAX_STEPS);
	if (opcode <= OP_ARGUMENT && ++compiler->depth > FILTER_MAX_DEPTH)
		return error_usage("too deep: the limit is %d pending values", FILTER_MAX_DEPTH);
	if (opcode > OP_ZERO_EXTEND)
		compiler->depth--;
	code->steps[code->length++] = (struct filter_step){ opcode, operand };
	return 0;
}

static int convert(struct compiler *compiler, struct value_type type)
{
	if (type.bits == 64)
		return type.is_signed ? SIGNED_VALUE : UNSIGNED_VALUE;
	return emit(compiler, type.is_signed ? OP_SIGN_EXTEND : OP_ZERO_EXTEND, type.bits);
}

static int parse_literal(struct compiler *compiler)
{
	size_t length = word_length(compiler);
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(compiler->next, &end, 0);
	if (end != compiler->next + length || errno)
		return error_usage("'%.*s' is not a 64-bit number", (int)length, compiler->next);
	compiler->next = end;
	return emit(compiler, OP_CONSTANT, value) ?: value > INT64_MAX;
}

static int parse_argument(struct compiler *compiler)
{
	size_t length = word_length(compiler);
	int index = signature_find(compiler->signature, compiler->next, length);

	if (index < 0)
		return index;
	compiler->next += length;
	compiler->filter->arguments_used |= 1U << index;
	if (!compiler->signature->is_typed && !compiler->casts)
		compiler->filter->arguments_uncast |= 1U << index;
	return emit(compiler, OP_ARGUMENT, (uint64_t)index)
		       ?: convert(compiler, compiler->signature->types[index]);
}

static int parse_cast(struct compiler *compiler, struct value_type type)
{
	int result;

	if (!skip_if(compiler, ')'))
		return error_usage("expected ')' after the type");
	compiler->casts++;
	result = parse_unary(compiler);
	compiler->casts--;
	return result < 0 ? result : convert(compiler, type);
}

static int parse_parenthesis(struct compiler *compiler)
{
	size_t length = word_length(compiler);
	int result;

	for (size_t i = 0; i < ARRAY_SIZE(casts); i++) {
		if (strlen(casts[i].name) == length &&
		    text_starts_with(compiler->next, casts[i].name)) {
			compiler->next += length;
			return parse_cast(compiler, casts[i].type);
		}
	}
	result = parse_binary(compiler, 0);
	return result < 0 || skip_if(compiler, ')') ? result : error_usage("expected ')'");
}

/* -x is x * -1, ~x is x ^ -1, and !x is x == 0. */
static int parse_prefixed(struct compiler *compiler, enum filter_opcode opcode, uint64_t constant)
{
	int result = parse_unary(compiler);

	compiler->filter->has_negation |= opcode == OP_MULTIPLY;
	if (result < 0)
		return result;
	return emit(compiler, OP_CONSTANT, constant)
		       ?: emit(compiler, opcode, 0) ?: opcode == OP_EQUAL ? SIGNED_VALUE : result;
}

static int parse_operand(struct compiler *compiler)
{
	if (skip_if(compiler, '('))
		return parse_parenthesis(compiler);
	if (skip_if(compiler, '-'))
		return parse_prefixed(compiler, OP_MULTIPLY, UINT64_MAX);
	if (skip_if(compiler, '~'))
		return parse_prefixed(compiler, OP_XOR, UINT64_MAX);
	if (skip_if(compiler, '!'))
		return parse_prefixed(compiler, OP_EQUAL, 0);
	if (isdigit((unsigned char)peek(compiler)))
		return parse_literal(compiler);
	if (word_length(compiler))
		return parse_argument(compiler);
	return error_usage("expected a number, an argument or '('");
}

static int parse_unary(struct compiler *compiler)
{
	int result;

	if (++compiler->nesting > FILTER_MAX_NESTING)
		return error_usage("too deep: the limit is %d levels", FILTER_MAX_NESTING);
	result = parse_operand(compiler);
	compiler->nesting--;
	return result;
}

static const struct binary_operator *peek_operator(struct compiler *compiler)
{
	peek(compiler);
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++)
		if (text_starts_with(compiler->next, operators[i].text))
			return &operators[i];
	return NULL;
}

static int emit_binary(struct compiler *compiler, const struct binary_operator *op, int left,
		       int right)
{
	int operands = op->rule == SHIFT ? left : left | right;
	bool use_signed_twin = op->opcode >= OP_DIVIDE && operands == SIGNED_VALUE;

	return emit(compiler, op->opcode + use_signed_twin, 0)
		       ?: op->rule == TRUTH ? SIGNED_VALUE
					    : operands;
}

static int parse_binary(struct compiler *compiler, int lowest_precedence)
{
	const struct binary_operator *op;
	int left = parse_unary(compiler), right;

	while (left >= 0 && (op = peek_operator(compiler)) && op->precedence >= lowest_precedence) {
		compiler->next += strlen(op->text);
		right = parse_binary(compiler, op->precedence + 1);
		left = right < 0 ? right : emit_binary(compiler, op, left, right);
	}
	return left;
}

int filter_compile(struct filter *filter, const char *text, const struct signature *signature)
{
	struct compiler compiler = { .next = text, .signature = signature, .filter = filter };
	int result;

	*filter = (struct filter){ 0 };
	result = parse_binary(&compiler, 0);
	if (result >= 0 && peek(&compiler))
		result = error_usage(*compiler.next == '=' ? "'=' does not compare: write '=='"
							   : "expected an operator");
	if (result >= 0)
		return 0;
	return error_usage("column %td: %s", compiler.next - text + 1, error_message());
}
