/* Binds the comparison of a string, an IP address or a probe's name with a text in quotes. */
#include <arpa/inet.h>
#include <fnmatch.h>

#include "probesample/expr/counted.h"
#include "probesample/expr/glob.h"
#include "probesample/expr/terms.h"

static const struct node *differs(const struct node *node, uint64_t number)
{
	return node_binary(OP_XOR, node, node_constant(number));
}

/* An address of the other family is unequal, whether or not 16 bytes can be read there. */
static const struct node *ip_equals(const struct operand *operand, struct syntax *text)
{
	const struct node *bytes = operand->string, *different;
	uint64_t words[2] = { 0 }, size = strchr(text->text, ':') ? 16 : 4;

	if (inet_pton(size == 4 ? AF_INET : AF_INET6, text->text, words) != 1) {
		bind_failed(text, "\"%s\" is not an IP address", text->text);
		return node_unknown();
	}
	if (!bytes)
		return node_binary(OP_LOGICAL_AND, node_constant(size == 4),
				   node_not(differs(operand_number(operand, text), words[0])));
	if (bytes->op != OP_STRING)
		return bytes;
	if (counted_inline_size(bytes->number))
		return node_binary(OP_LOGICAL_AND, node_constant(size == 16),
				   node_not(node_binary(OP_OR, differs(bytes->a, words[0]),
							differs(bytes->b, words[1]))));
	different = differs(node_unary(OP_LOAD, bytes->a, size == 4 ? 4 : 8), words[0]);
	if (size == 16)
		different = node_binary(
			OP_OR, different,
			differs(node_unary(OP_LOAD, node_plus(bytes->a, 8), 8), words[1]));
	return node_binary(OP_LOGICAL_AND, node_not(differs(bytes->b, size)), node_not(different));
}

static const struct node *test(struct binding *binding, struct syntax *other, struct syntax *text,
			       bool is_glob)
{
	struct operand operand = bind_term(binding, other);
	enum display display = operand.type ? operand.type->display : DISPLAY_PLAIN;

	binding->uses_probe |= display == DISPLAY_PROBE;
	if (display == DISPLAY_PROBE)
		return node_constant(is_glob ? !fnmatch(text->text, binding->probe, 0)
					     : !strcmp(text->text, binding->probe));
	if (display == DISPLAY_IP && !is_glob)
		return ip_equals(&operand, text);
	if (display == DISPLAY_PLAIN)
		return node_compare_text(is_glob ? OP_MATCHES_TEXT : OP_EQUALS_TEXT,
					 operand_string(&operand, other), text->text);
	bind_failed(other, "%s becomes text only as it is shown: compare the value itself",
		    syntax_text(other));
	return node_unknown();
}

struct operand bind_text_test(struct binding *binding, struct syntax *term)
{
	bool is_glob = strchr(term->text, '~'), is_reversed = term->a->kind == SYNTAX_TEXT;
	struct syntax *text = is_reversed ? term->a : term->b,
		      *other = is_reversed ? term->b : term->a;
	const struct node *node;
	struct glob glob;

	if (text->kind != SYNTAX_TEXT || (is_glob && is_reversed))
		return bind_failed(term, "'%s' needs a pattern in quotes on its right", term->text);
	if (!is_glob && strcmp(term->text, "==") != 0 && strcmp(term->text, "!=") != 0)
		return bind_failed(term, "strings are compared with ==, !=, ~ and !~");
	if (is_glob && glob_compile(&glob, text->text))
		return bind_failed(text, "%s", error_message());
	node = test(binding, other, text, is_glob);
	return operand_of_arithmetic(*term->text == '!' ? node_not(node) : node, AS_INT);
}
