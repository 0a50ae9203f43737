/* Binds the functions of the expression language. */
#include "lib/base/text.h"
#include "probesample/expr/counted.h"
#include "probesample/expr/errnos.h"
#include "probesample/expr/terms.h"

#define FAMILY_INET 2
#define FAMILY_INET6 10
/* Of sin_addr and sin6_addr. */
#define INET_ADDRESS_OFFSET 4
#define INET6_ADDRESS_OFFSET 8

static struct operand shown_as(const struct type *type, enum display display,
			       const struct node *node)
{
	return (struct operand){ type_shown_as(type, display), place_of_value(node) };
}

static struct operand bytes_shown_as(enum display display, const struct node *bytes)
{
	return (struct operand){ type_shown_as(type_pointer_to(type_char()), display),
				 .string = bytes };
}

static struct operand bind_after(struct binding *binding, struct syntax *term)
{
	bool was_after = binding->is_after;
	struct operand operand;

	if (!binding->at_return)
		return bind_failed(term, "after() needs --return");
	binding->is_after = binding->has_after = true;
	operand = bind_term(binding, term->a);
	binding->is_after = was_after;
	return operand;
}

static struct operand bind_defined(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind_term(binding, term->a);
	const struct node *node =
		operand.type && operand.type->kind == TYPE_POINTER && !operand.string
			? operand_number(&operand, term->a)
			: operand_value(&operand, term->a).node;

	return operand_of_arithmetic(node_unary(OP_DEFINED, node, 0), AS_INT);
}

static struct operand bind_len(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind_term(binding, term->a);

	return operand_length(&operand, term);
}

static struct operand bind_str(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind_term(binding, term->a);

	if (term->b)
		return operand_of_string(node_counted(
			operand_start(&operand, term->a), bind_number(binding, term->b),
			*term->text == 'b' ? COUNTED_BYTES : COUNTED_TEXT));
	if (*term->text == 'b')
		return bind_failed(term, "buf() takes an address and a length");
	return operand_of_string(
		operand.type && operand_holds_text(&operand, true)
			? operand_string(&operand, term->a)
			: node_unary(OP_STRING, operand_number(&operand, term->a), 0));
}

static struct operand bind_is_err(struct binding *binding, struct syntax *term)
{
	return operand_of_arithmetic(node_binary(OP_LESS, node_constant(~(uint64_t)LARGEST_ERRNO),
						 bind_number(binding, term->a)),
				     AS_INT);
}

/* Both of our architectures are little-endian. */
static struct operand bind_swap(struct binding *binding, struct syntax *term)
{
	const char *name = term->text;
	uint64_t size = strstr(name, "ll") ? 8 : name[strlen(name) - 1] == 'l' ? 4 : 2;
	struct operand operand = bind_term(binding, term->a);
	const struct type *type = type_integer(size, false);

	if (operand.type && operand.type->is_big_endian && operand.type->size != size)
		return bind_failed(term, "%s has %u bits, and %s() takes %u", syntax_text(term->a),
				   (unsigned int)operand.type->size * 8, name,
				   (unsigned int)size * 8);
	if (*name == 'h')
		type = type_builtin(size == 2 ? "__be16" : size == 4 ? "__be32" : "__be64");
	return (struct operand){ type,
				 place_of_value(node_unary(
					 OP_BYTE_SWAP, operand_number(&operand, term->a), size)) };
}

static struct operand bind_hex(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind_term(binding, term->a);
	const struct type *type = operand.type;

	if (!type)
		return operand;
	if (operand.string)
		return bytes_shown_as(DISPLAY_HEX, operand.string);
	if (type->kind == TYPE_ARRAY || type->kind == TYPE_STRUCT)
		return bytes_shown_as(DISPLAY_HEX, operand_bytes(&operand));
	return shown_as(type_integer(type_is_scalar(type) ? type->size : 8, false), DISPLAY_HEX,
			operand_number(&operand, term->a));
}

static const struct node *is_equal(const struct node *node, uint64_t number)
{
	return node_not(node_binary(OP_XOR, node, node_constant(number)));
}

/* Unknown in any other family. */
static const struct node *address_in_sockaddr(const struct node *start)
{
	const struct node *family = node_unary(OP_LOAD, start, 2);

	return node_counted(node_choice(is_equal(family, FAMILY_INET6),
					node_plus(start, INET6_ADDRESS_OFFSET),
					node_plus(start, INET_ADDRESS_OFFSET)),
			    node_choice(is_equal(family, FAMILY_INET6), node_constant(16),
					node_choice(is_equal(family, FAMILY_INET), node_constant(4),
						    node_unknown())),
			    COUNTED_BYTES);
}

static struct operand bind_ip(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind_term(binding, term->a);
	const struct type *type;

	if (operand.type && !operand.string && operand.type->kind == TYPE_POINTER)
		operand = operand_target(&operand);
	if (!operand.type)
		return operand;
	type = type_expanded(operand.type);
	if (type->kind == TYPE_STRUCT && strstr(type->name ?: "", "sockaddr"))
		return bytes_shown_as(DISPLAY_IP,
				      address_in_sockaddr(place_address(&operand.place)));
	if (type->size == 16)
		return bytes_shown_as(DISPLAY_IP, operand_bytes(&operand));
	if (type->size == 4 || (type->size == 8 && operand.untyped_name))
		return shown_as(type_integer(4, false), DISPLAY_IP,
				place_read(&operand.place, 32, false));
	return bind_failed(term,
			   "ip() takes 4 or 16 bytes, a sockaddr, or a pointer to one of these");
}

static const struct node *read_int(const struct node *address)
{
	return node_extend(node_unary(OP_LOAD, address, 4), 32, true);
}

/*
 * The C library returns -1, and leaves the reason in errno. Unknown if that is 0, or may be left
 * from an earlier call; and for other negative results, which are no errnos there.
 */
static const struct node *with_thread_errno(const struct node *result, const struct node *address,
					    bool may_be_stale)
{
	const struct node *number =
		read_int(node_binary(OP_ADD, address, node_leaf(OP_ZERO_AT_RETURN, 0)));
	const struct node *has_failed = node_binary(OP_LOGICAL_OR, is_equal(result, UINT64_MAX),
						    is_equal(result, UINT32_MAX));
	const struct node *is_known = node_unary(OP_NONZERO, number, 0);

	if (may_be_stale)
		is_known = node_binary(
			OP_AND, is_known,
			node_unary(OP_NONZERO, node_binary(OP_XOR, number, read_int(address)), 0));
	/* A division by 0 is unknown. */
	number = node_binary(OP_DIVIDE_SIGNED, number, is_known);
	result = node_binary(OP_DIVIDE, result,
			     node_binary(OP_LESS, result, node_constant((uint64_t)-LARGEST_ERRNO)));
	return node_choice(has_failed, node_binary(OP_MULTIPLY, number, node_constant(UINT64_MAX)),
			   result);
}

static struct operand bind_errno(struct binding *binding, struct syntax *term)
{
	struct syntax *result = term->a;
	enum display display = DISPLAY_ERRNO;
	const struct node *node, *address = NULL;
	struct operand operand;
	bool is_in_doubt, may_be_stale = false;

	/* As one would write it for strerror(). A successful result must not get a name. */
	if (result->kind == SYNTAX_PREFIX && *result->text == '-' &&
	    result->a->kind == SYNTAX_NAME && !strcmp(result->a->text, "retval"))
		result = result->a;
	operand = bind_term(binding, result);
	node = operand_number(&operand, result);
	if (operand.untyped_name)
		warn_of_untyped(binding, operand.untyped_name);
	/* An int's error is still one after it has been stored in a u32. */
	if (operand.type && operand.type->size == 4)
		node = node_extend(node, 32, true);
	/* Whoever writes errno(-x) knows that x is an errno. */
	is_in_doubt =
		binding->is_in_user_code && (result->kind != SYNTAX_PREFIX || *result->text != '-');
	if (is_in_doubt && node->needs_return && !node->reads_memory && binding->outer)
		address = binding->outer->errno_address(binding->outer, &may_be_stale);
	if (address)
		node = with_thread_errno(node, address, may_be_stale);
	else if (is_in_doubt && (!operand.type || operand.type->display != DISPLAY_ERRNO))
		display = DISPLAY_USER_ERRNO;
	return shown_as(operand.type && operand.type->kind == TYPE_POINTER
				? type_pointer_to(&type_other)
				: type_integer(8, true),
			display, node);
}

static struct operand bind_sym(struct binding *binding, struct syntax *term)
{
	return shown_as(type_pointer_to(&type_other), DISPLAY_SYMBOL,
			bind_number(binding, term->a));
}

static struct operand bind_cgroup_path(struct binding *binding, struct syntax *term)
{
	return shown_as(type_integer(8, false), DISPLAY_CGROUP, bind_number(binding, term->a));
}

static const struct {
	const char *name;
	struct operand (*bind)(struct binding *binding, struct syntax *term);
} functions[] = {
	{ "after", bind_after },     { "buf", bind_str },	{ "cgroup_path", bind_cgroup_path },
	{ "defined", bind_defined }, { "errno", bind_errno },	{ "hex", bind_hex },
	{ "htonl", bind_swap },	     { "htonll", bind_swap },	{ "htons", bind_swap },
	{ "ip", bind_ip },	     { "is_err", bind_is_err }, { "len", bind_len },
	{ "ntohl", bind_swap },	     { "ntohll", bind_swap },	{ "ntohs", bind_swap },
	{ "str", bind_str },	     { "sym", bind_sym },
};

struct operand bind_call(struct binding *binding, struct syntax *term)
{
	struct operand nothing;
	char *names = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		if (!strcmp(term->text, functions[i].name))
			return term->b && functions[i].bind != bind_str
				       ? bind_failed(term, "%s() takes one argument", term->text)
				       : functions[i].bind(binding, term);
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		xappendf(&names, ", ", "%s", functions[i].name);
	nothing = bind_failed(term, "the only functions are %s", names);
	free(names);
	return nothing;
}
