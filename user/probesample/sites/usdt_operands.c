/* An argument is SIZE@OPERAND. A negative size is signed, and an "f" after it is floating-point. */
#include "probesample/sites/usdt_operands.h"

#include <ctype.h>

#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/host/registers.h"

#define MOST_ARGUMENTS 32
#define LARGEST_ARGUMENT 65536

/* A part that is not understood gives node_unknown(), which spreads to the whole operand. */
struct reader {
	const char *at;
	const struct usdt_context *context;
	bool has_symbol;
};

static bool skip(struct reader *reader, const char *token)
{
	reader->at += strspn(reader->at, " ");
	if (!text_starts_with(reader->at, token))
		return false;
	reader->at += strlen(token);
	return true;
}

static const char *read_word(struct reader *reader)
{
	size_t length = 0;

	skip(reader, "");
	while (isalnum((unsigned char)reader->at[length]) ||
	       (reader->at[length] && strchr("_.$", reader->at[length])))
		length++;
	reader->at += length;
	return intern_and_free(xstrndup(reader->at - length, length));
}

static const struct node *read_term(struct reader *reader)
{
	const char *word = read_word(reader);
	uint64_t number;
	char *end;

	if (isdigit((unsigned char)*word)) {
		number = strtoull(word, &end, 0);
		return *end ? node_unknown() : node_constant(number);
	}
	number = *word ? reader->context->find_symbol(reader->context->owner, word) : 0;
	reader->has_symbol = true;
	return number ? node_plus(reader->context->bias, number) : node_unknown();
}

/* Numbers and symbols, added and subtracted. */
static const struct node *read_sum(struct reader *reader)
{
	const struct node *sum = node_constant(0);

	for (int terms = 0; terms < 8; terms++) {
		bool is_negative = skip(reader, "-");

		if (!is_negative && !skip(reader, "+") && terms)
			break;
		sum = is_negative ? node_binary(OP_SUBTRACT, sum, read_term(reader))
				  : node_binary(OP_ADD, read_term(reader), sum);
	}
	return sum;
}

#ifdef __x86_64__
static const struct node *read_register(struct reader *reader)
{
	/*
	 * In the order of their DWARF numbers, each in 64, 32, 16 and 8 bits, and its second byte.
	 */
	static const char *const names[][5] = {
		{ "rax", "eax", "ax", "al", "ah" }, { "rdx", "edx", "dx", "dl", "dh" },
		{ "rcx", "ecx", "cx", "cl", "ch" }, { "rbx", "ebx", "bx", "bl", "bh" },
		{ "rsi", "esi", "si", "sil", "" },  { "rdi", "edi", "di", "dil", "" },
		{ "rbp", "ebp", "bp", "bpl", "" },  { "rsp", "esp", "sp", "spl", "" },
	};
	const char *name = skip(reader, "%") ? read_word(reader) : "";
	unsigned long number;
	char *end;

	for (size_t i = 0; *name && i < ARRAY_SIZE(names); i++)
		for (size_t width = 0; width < ARRAY_SIZE(names[i]); width++)
			if (!strcmp(name, names[i][width]))
				return node_extend(node_binary(OP_SHIFT_RIGHT,
							       node_leaf(OP_REGISTER, i),
							       node_constant(width == 4 ? 8 : 0)),
						   width == 4 ? 8 : 64U >> width, false);
	number = *name == 'r' ? strtoul(name + 1, &end, 10) : 0;
	if (number < 8 || number > 15 || (*end && (end[1] || !strchr("dwb", *end))))
		return node_unknown();
	return node_extend(node_leaf(OP_REGISTER, number),
			   *end == 'd'	 ? 32
			   : *end == 'w' ? 16
			   : *end == 'b' ? 8
					 : 64,
			   false);
}

/* DISPLACEMENT(BASE,INDEX,SCALE), of which any part may be missing. */
static const struct node *read_address(struct reader *reader)
{
	const struct node *address = *reader->at == '(' ? node_constant(0) : read_sum(reader),
			  *index;

	if (!skip(reader, "("))
		return address;
	/* The assembler makes the symbol's address relative to the instruction. */
	if (skip(reader, "%rip)"))
		return reader->has_symbol ? address : node_unknown();
	if (*reader->at != ',')
		address = node_binary(OP_ADD, read_register(reader), address);
	if (skip(reader, ",")) {
		index = read_register(reader);
		if (skip(reader, ","))
			index = node_binary(OP_MULTIPLY, index, read_term(reader));
		address = node_binary(OP_ADD, address, index);
	}
	return skip(reader, ")") ? address : node_unknown();
}

static struct place read_operand(struct reader *reader)
{
	if (skip(reader, "$"))
		return place_of_value(read_sum(reader));
	return *reader->at == '%' ? place_of_value(read_register(reader))
				  : place_in_memory(read_address(reader));
}
#else
static bool is_at_register(struct reader *reader)
{
	const char *start = reader->at, *word = read_word(reader);

	reader->at = start;
	return text_matches_any(word,
				(const char *const[]){ "[xwdsqvhb][0-9]", "[xwdsqvhb][0-9][0-9]",
						       "sp", "[xw]zr", NULL });
}

/* A register, or else a number or symbol. */
static const struct node *read_value(struct reader *reader)
{
	const char *name = is_at_register(reader) ? read_word(reader) : NULL;
	unsigned long number = name ? strtoul(name + 1, NULL, 10) : 0;

	if (!name) {
		skip(reader, "#");
		/* The base register has the page, as adrp gives it. */
		return skip(reader, ":lo12:")
			       ? node_binary(OP_AND, read_sum(reader), node_constant(0xfff))
			       : read_sum(reader);
	}
	if (!strcmp(name, "sp") || name[1] == 'z')
		return *name == 's' ? node_leaf(OP_REGISTER, REGISTER_SP) : node_constant(0);
	return strchr("xw", *name) && number < REGISTER_SP
		       ? node_extend(node_leaf(OP_REGISTER, number), *name == 'w' ? 32 : 64, false)
		       : node_unknown();
}

/* [BASE, OFFSET] or [BASE, INDEX, EXTENSION SHIFT] */
static struct place read_operand(struct reader *reader)
{
	const struct node *base, *offset = node_constant(0);

	if (!skip(reader, "["))
		return place_of_value(read_value(reader));
	base = read_value(reader);
	if (skip(reader, ","))
		offset = read_value(reader);
	if (skip(reader, ",")) {
		if (skip(reader, "sxtw"))
			offset = node_extend(offset, 32, true);
		else if (!skip(reader, "lsl") && !skip(reader, "uxtw") && !skip(reader, "sxtx"))
			offset = node_unknown();
		if (*reader->at != ']')
			offset = node_binary(OP_SHIFT_LEFT, offset, read_value(reader));
	}
	return place_in_memory(skip(reader, "]") ? node_binary(OP_ADD, base, offset)
						 : node_unknown());
}
#endif

/* A struct that is passed whole has only its size. */
static const struct type *type_of_size(uint64_t size, bool is_signed, bool is_float)
{
	struct type *bytes;

	if (is_float && (size == 4 || size == 8))
		return type_builtin(size == 4 ? "float" : "double");
	if (!is_float && size <= 8 && !(size & (size - 1)))
		return type_builtin(intern_and_free(
			xasprintf("%c%u", is_signed ? 's' : 'u', (unsigned int)size * 8)));
	bytes = type_get(type_of_size, size, &(bool){ false });
	*bytes = (struct type){ TYPE_ARRAY, .size = size, .target = type_builtin("u8"),
				.element_count = size };
	return bytes;
}

static struct variable parse_argument(const char *text, const struct usdt_context *context)
{
	struct reader reader = { text, context };
	struct variable argument = { .type = type_builtin("s64") };
	bool is_signed = *text == '-';
	char *end;
	uint64_t size = strtoull(text + is_signed, &end, 10);

	if (size && size <= LARGEST_ARGUMENT && end[*end == 'f'] == '@') {
		argument.type = type_of_size(size, is_signed, *end == 'f');
		reader.at = end + (*end == 'f') + 1;
	}
	argument.place = read_operand(&reader);
	if (*reader.at)
		argument.place = (struct place){ 0 };
	return argument;
}

/* arm64 has spaces inside its brackets. */
static size_t argument_length(const char *text)
{
	size_t length = 0;

	for (int depth = 0; text[length] && (depth || text[length] != ' '); length++)
		depth += (text[length] == '[' || text[length] == '(') -
			 (text[length] == ']' || text[length] == ')');
	return length;
}

void usdt_add_arguments(struct scope *scope, const char *text, const struct usdt_context *context)
{
	while (*(text += strspn(text, " ")) && scope->parameter_count < MOST_ARGUMENTS) {
		char *own = xstrndup(text, argument_length(text));
		struct variable argument = parse_argument(own, context);

		argument.name = intern_and_free(xasprintf("arg%zu", scope->parameter_count++));
		*vector_push(&scope->variables) = argument;
		text += strlen(own);
		free(own);
	}
}
