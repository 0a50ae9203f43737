/* Resolves names and checks types, turning a syntax tree into expression nodes. */
#include "probesample/expr/bind.h"

#include "probesample/expr/glob.h"
#include "probesample/expr/suggest.h"

struct operand {
	/* NULL if binding failed. */
	const struct type *type;
	struct place place;
	uint64_t bit_size;
	/* Set only for comm and str(), which are strings with no pointer value. */
	const struct node *string;
	bool is_duration;
};

static struct operand bind(struct binding *binding, struct syntax *term);

/* Counts a failure at this site and keeps the term's first message, for bind_check(). */
static struct operand PRINTF_LIKE(2) bind_failed(struct syntax *term, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!term->problem)
		term->problem = xvasprintf(format, arguments);
	va_end(arguments);
	term->failures++;
	return (struct operand){ 0 };
}

static struct operand integer(const struct node *node, bool is_signed)
{
	return (struct operand){ type_integer(8, is_signed), place_of_value(node) };
}

/*
 * Within after(), a parameter keeps the value that it was passed, since the function may reuse its
 * register or stack slot. What is read through it, and any other variable, is read at the return.
 */
static struct operand of_variable(const struct binding *binding, const struct variable *variable,
				  bool is_parameter)
{
	struct operand operand = { variable->type, variable->place };

	if (!binding->is_after)
		return operand;
	if (is_parameter && type_is_scalar(operand.type))
		operand.place =
			place_of_value(place_read(&operand.place, operand.type->size * 8, false));
	for (size_t i = 0; i < operand.place.count; i++)
		operand.place.pieces[i].node =
			node_binary(OP_ADD, operand.place.pieces[i].node ?: node_unknown(),
				    node_leaf(OP_ZERO_AT_RETURN, 0));
	return operand;
}

static const char *describe(const struct type *type)
{
	static const char *const kinds[] = {
		[TYPE_OTHER] = "void, or of no known type",
		[TYPE_INTEGER] = "an integer",
		[TYPE_ENUM] = "an enum",
		[TYPE_POINTER] = "a pointer",
		[TYPE_FLOAT] = "floating-point",
		[TYPE_ARRAY] = "an array",
		[TYPE_STRUCT] = "a struct",
	};

	return type->kind == TYPE_INTEGER && type->size > 8 ? "wider than 64 bits"
							    : kinds[type->kind];
}

static const struct node *number_of(const struct operand *operand, struct syntax *term)
{
	const struct type *type = operand->type;

	if (!type)
		return node_unknown();
	if (!operand->string && type_is_scalar(type))
		return place_read(&operand->place, operand->bit_size ?: type->size * 8,
				  type->is_signed);
	bind_failed(term, "this is %s, where an integer or a pointer is needed",
		    operand->string ? "a string" : describe(type));
	return node_unknown();
}

/* unsigned char is often binary data, so it is a string only with `any_char_type`. */
static bool holds_text(const struct type *type, bool any_char_type)
{
	const struct type *element = type_expanded(type)->target;

	return element && element->is_char &&
	       (any_char_type || !element->name || !strcmp(element->name, "char"));
}

static const struct node *string_of(const struct operand *operand, struct syntax *term)
{
	if (!operand->type || operand->string)
		return operand->string ?: node_unknown();
	if (!holds_text(operand->type, true)) {
		bind_failed(term, "this is %s, where a string is needed: str(x) reads one at x",
			    describe(operand->type));
		return node_unknown();
	}
	if (operand->type->kind == TYPE_ARRAY)
		return node_unary(OP_STRING, place_address(&operand->place),
				  operand->type->element_count);
	return node_unary(OP_STRING, number_of(operand, term), 0);
}

static bool find_builtin(const struct binding *binding, const char *name, struct operand *found)
{
	if (!strcmp(name, "pid") || !strcmp(name, "tid") || !strcmp(name, "cpu"))
		*found = integer(node_leaf(*name == 'p'	  ? OP_PID
					   : *name == 't' ? OP_TID
							  : OP_CPU,
					   0),
				 true);
	else if (!strcmp(name, "comm"))
		*found = (struct operand){ type_char_pointer(), .string = node_leaf(OP_COMM, 0) };
	else if (!strcmp(name, "NULL") || !strcmp(name, "false") || !strcmp(name, "true"))
		*found = integer(node_constant(*name == 't'), true);
	else if (binding->at_return && !strcmp(name, "retval") && binding->scope->result)
		*found = (struct operand){ binding->scope->result,
					   type_is_scalar(binding->scope->result)
						   ? place_of_value(node_leaf(OP_RESULT, 0))
						   : (struct place){ 0 } };
	else if (binding->at_return && !strcmp(name, "duration"))
		*found = integer(node_binary(OP_SUBTRACT, node_leaf(OP_RETURN_TIME, 0),
					     node_leaf(OP_ENTRY_TIME, 0)),
				 true);
	else
		return false;
	found->is_duration = !strcmp(name, "duration");
	return true;
}

static const struct variable *find_local(const struct scope *scope, const char *name)
{
	unsigned long index;
	char *end;

	vector_for_each(variable, &scope->variables)
		if (variable->name && !strcmp(variable->name, name))
			return variable;
	if (strncmp(name, "arg", 3) != 0 || name[3] < '0' || name[3] > '9')
		return NULL;
	index = strtoul(name + 3, &end, 10);
	return !*end && index < scope->parameter_count ? &scope->variables.items[index] : NULL;
}

static struct operand unknown_name(const struct binding *binding, struct syntax *term)
{
	struct suggestions near = { term->text };
	const struct scope *scope = binding->scope;
	struct operand nothing;
	char *names = NULL;

	if (binding->at_return && !strcmp(term->text, "retval"))
		return bind_failed(term, "retval is unknown: this function is a compiler's clone, "
					 "or has a calling convention of its own");
	if (!strcmp(term->text, "retval") || !strcmp(term->text, "duration"))
		return bind_failed(term, "%s needs --return", term->text);
	vector_for_each(variable, &scope->variables) {
		suggestions_offer(&near, variable->name);
		if (variable->name && variable < scope->variables.items + scope->parameter_count)
			xappendf(&names, ", ", "%s", variable->name);
	}
	nothing =
		bind_failed(term, "unknown name '%s'%s: %sthe arguments are %s", term->text,
			    suggestions_text(&near),
			    scope->is_untyped ? "without debug information " : "", names ?: "none");
	free(names);
	return nothing;
}

/*
 * Lookup order: retval and duration, parameters and locals, built-ins such as pid, then globals.
 * $pid is always the built-in.
 */
static struct operand bind_name(struct binding *binding, struct syntax *term)
{
	const struct scope *scope = binding->scope;
	const struct variable *local = find_local(scope, term->text);
	bool is_reserved = !strcmp(term->text, "retval") || !strcmp(term->text, "duration");
	struct operand builtin;
	struct variable global;

	if ((!local || is_reserved) &&
	    find_builtin(binding, term->text + (*term->text == '$'), &builtin))
		return builtin;
	if (local && scope->is_untyped)
		binding->uncast_name = local->name;
	if (local)
		return of_variable(binding, local,
				   local < scope->variables.items + scope->parameter_count);
	if (scope->find_global && scope->find_global(scope, term->text, &global))
		return of_variable(binding, &global, false);
	return unknown_name(binding, term);
}

static struct operand bind_member(struct binding *binding, struct syntax *term)
{
	struct operand base = bind(binding, term->a);
	struct suggestions near = { term->text };
	struct member member;

	if (base.type && base.type->kind == TYPE_POINTER && !base.string)
		base = (struct operand){ type_expanded(base.type)->target,
					 place_in_memory(number_of(&base, term)) };
	if (!base.type)
		return base;
	if (base.type->kind != TYPE_STRUCT)
		return bind_failed(term, "what is before '%s' is %s, not a struct", term->text,
				   describe(base.type));
	if (type_find_member(base.type, term->text, &member)) {
		base.place.bit_offset += member.bit_offset;
		return (struct operand){ member.type, base.place, member.bit_size };
	}
	vector_for_each(other, &base.type->members)
		suggestions_offer(&near, other->name);
	return bind_failed(term, "struct %s has no member '%s'%s", base.type->name ?: "{...}",
			   term->text, suggestions_text(&near));
}

static struct operand bind_index(struct binding *binding, struct syntax *term)
{
	struct operand base = bind(binding, term->a);
	struct operand subscript =
		term->b ? bind(binding, term->b) : integer(node_constant(0), true);
	const struct node *index = number_of(&subscript, term->b ?: term), *start;
	const struct type *element = base.type ? type_expanded(base.type)->target : NULL;

	if (!base.type)
		return base;
	if (!element || base.string || element->kind == TYPE_OTHER)
		return bind_failed(term,
				   "this is %s, which has no elements of a known type to read",
				   base.string ? "a string" : describe(base.type));
	index = node_binary(OP_MULTIPLY, index, node_constant(type_expanded(element)->size));
	if (base.type->kind == TYPE_ARRAY && index->op == OP_CONSTANT &&
	    index->number <= UINT32_MAX) {
		base.place.bit_offset += index->number * 8;
		return (struct operand){ element, base.place };
	}
	start = base.type->kind == TYPE_ARRAY ? place_address(&base.place) : number_of(&base, term);
	return (struct operand){ element, place_in_memory(node_binary(OP_ADD, start, index)) };
}

static const struct node *bind_number(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind(binding, term);

	return number_of(&operand, term);
}

static struct value value_of(const struct operand *operand, struct syntax *term)
{
	bool is_string = operand->string || (operand->type && holds_text(operand->type, false));
	size_t failures = term->failures;
	const struct node *node = is_string ? string_of(operand, term) : number_of(operand, term);

	return (struct value){ node, term->failures == failures ? operand->type : NULL, is_string,
			       operand->is_duration };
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

	if (!strcmp(term->text, "defined")) {
		node = operand.type && operand.type->kind == TYPE_POINTER && !operand.string
			       ? number_of(&operand, term->a)
			       : value_of(&operand, term->a).node;
		return integer(node_unary(OP_DEFINED, node, 0), true);
	}
	if (operand.type && (operand.string || holds_text(operand.type, true)))
		node = string_of(&operand, term->a);
	else
		node = node_unary(OP_STRING, number_of(&operand, term->a), 0);
	return (struct operand){ type_char_pointer(), .string = node };
}

/* Narrower values are widened first, so only a 64-bit unsigned one makes an operation unsigned. */
static bool is_unsigned(const struct operand *operand)
{
	return operand->type && operand->type->size == 8 && !operand->type->is_signed;
}

static struct operand bind_prefix(struct binding *binding, struct syntax *term)
{
	struct operand operand = bind(binding, term->a);
	const struct node *node = number_of(&operand, term->a);

	if (*term->text == '!')
		return integer(node_not(node), true);
	binding->has_negation |= *term->text == '-';
	node = node_binary(*term->text == '-' ? OP_MULTIPLY : OP_XOR, node,
			   node_constant(UINT64_MAX));
	return integer(node, !is_unsigned(&operand));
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
				 string_of(&operand, other), text->text);
	return integer(*term->text == '!' ? node_not(node) : node, true);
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
	a = number_of(&left, term->a);
	b = number_of(&right, term->b);
	is_signed = !is_unsigned(&left) &&
		    (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT || !is_unsigned(&right));
	op += op >= OP_SHIFT_RIGHT && is_signed;
	result = operations[i].is_swapped ? node_binary(op, b, a) : node_binary(op, a, b);
	if (!operations[i].is_truth)
		return integer(result, is_signed);
	return integer(operations[i].is_negated ? node_not(result)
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

static struct operand bind(struct binding *binding, struct syntax *term)
{
	switch (term->kind) {
	case SYNTAX_NUMBER:
		return integer(node_constant(term->number), term->number <= INT64_MAX);
	case SYNTAX_NAME:
		return bind_name(binding, term);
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

	return value_of(&operand, syntax);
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

	if (type->kind == TYPE_STRUCT || type->kind == TYPE_ARRAY)
		return place_read(&variable->place, 8, false)->op != OP_UNKNOWN;
	return type_is_scalar(type) &&
	       place_read(&variable->place, type->size * 8, false)->op != OP_UNKNOWN;
}
