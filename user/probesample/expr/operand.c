/* Reads an operand as a number, a string or a list, and steps to its members and elements. */
#include "probesample/expr/operand.h"

#include "probesample/expr/counted.h"
#include "probesample/expr/lookup.h"
#include "probesample/expr/suggest.h"

/* Of references and smart pointers to one another. */
#define LONGEST_CHAIN 8

struct operand bind_failed(struct syntax *term, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!term->problem)
		term->problem = xvasprintf(format, arguments);
	va_end(arguments);
	term->failures++;
	return (struct operand){ 0 };
}

struct operand operand_of_integer(const struct node *node, bool is_signed)
{
	return (struct operand){ type_integer(8, is_signed), place_of_value(node) };
}

struct operand operand_of_string(const struct node *string)
{
	return (struct operand){ type_pointer_to(type_char()), .string = string };
}

static bool elements_of(const struct operand *operand, struct elements *elements)
{
	return object_elements(&(struct object){ operand->type, operand->place }, elements);
}

static const char *describe(const struct operand *operand)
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
	const struct type *type = type_expanded(operand->type);

	if (operand->string || type->container.is_text)
		return "a string";
	if (type->container.kind)
		return "a list";
	if (type->is_reference)
		return "a reference to a struct";
	return type->kind == TYPE_INTEGER && type->size > 8 ? "wider than 64 bits"
							    : kinds[type->kind];
}

const struct node *operand_number(const struct operand *operand, struct syntax *term)
{
	const struct type *type = operand->type;

	if (!type)
		return node_unknown();
	if (!operand->string && type_is_scalar(type))
		return place_read(&operand->place, operand->bit_size ?: type->size * 8,
				  type->is_signed);
	if (type->kind == TYPE_OTHER && term->kind == SYNTAX_NAME)
		bind_failed(term, "%s has no known type: write *(TYPE *)&%s", term->text,
			    term->text);
	else
		bind_failed(term, "this is %s, where an integer or a pointer is needed",
			    describe(operand));
	return node_unknown();
}

struct operand operand_target(const struct operand *pointer)
{
	return (struct operand){ type_expanded(pointer->type)->target,
				 place_in_memory(place_read(&pointer->place, 64, false)) };
}

static struct operand pointer_in(const struct operand *owner)
{
	const struct container *container = &type_expanded(owner->type)->container;
	struct operand pointer = { type_pointer_to(container->element), owner->place };

	pointer.place.bit_offset += container->data_offset * 8;
	return pointer;
}

static bool is_owner(const struct type *type)
{
	return type_expanded(type)->container.kind == CONTAINER_OWNER;
}

/* A reference to a struct stays an address, which is all that can be shown of it. */
static bool reads_as_target(const struct type *type)
{
	const struct type *target = type->is_reference ? type_expanded(type)->target : &type_other;

	return target->kind != TYPE_OTHER &&
	       (target->kind != TYPE_STRUCT || type_expanded(target)->container.kind);
}

struct operand operand_resolved(struct operand operand)
{
	for (int i = 0; i < LONGEST_CHAIN && operand.type && reads_as_target(operand.type); i++)
		operand = operand_target(&operand);
	return operand.type && is_owner(operand.type) ? pointer_in(&operand) : operand;
}

/* unsigned char is often binary data, so it is a string only with `any_bytes`. */
bool operand_holds_text(const struct operand *operand, bool any_bytes)
{
	const struct type *element = type_expanded(operand->type)->target;
	struct elements elements;

	if (elements_of(operand, &elements))
		return elements.is_text || (any_bytes && elements.type->size == 1);
	return element && (element->is_char || (any_bytes && element->size == 1)) &&
	       (any_bytes || !element->name || !strcmp(element->name, "char"));
}

const struct node *operand_start(const struct operand *operand, struct syntax *term)
{
	struct elements elements;

	if (operand->type && elements_of(operand, &elements))
		return elements.data;
	return operand->type && operand->type->kind == TYPE_ARRAY ? place_address(&operand->place)
								  : operand_number(operand, term);
}

const struct node *operand_string(const struct operand *operand, struct syntax *term)
{
	struct elements elements;

	if (!operand->type || operand->string)
		return operand->string ?: node_unknown();
	if (!operand_holds_text(operand, true)) {
		bind_failed(term, "this is %s, where a string is needed: str(x) reads one at x",
			    describe(operand));
		return node_unknown();
	}
	if (elements_of(operand, &elements))
		return node_counted(elements.data, elements.length, COUNTED_TEXT);
	return node_unary(OP_STRING, operand_start(operand, term),
			  operand->type->kind == TYPE_ARRAY ? operand->type->element_count : 0);
}

static const struct node *list_of(const struct elements *elements, struct syntax *term)
{
	const struct type *type = elements->type;

	if (!type_is_scalar(type) || (type->size & (type->size - 1))) {
		bind_failed(
			term,
			"only a list of integers or pointers is read whole: write x[0], or len(x)");
		return node_unknown();
	}
	return node_counted(elements->data, elements->length,
			    (uint8_t)(type->size | (type->is_signed ? COUNTED_SIGNED : 0) |
				      (type->kind == TYPE_POINTER ? COUNTED_POINTERS : 0)));
}

const struct node *operand_bytes(const struct operand *operand)
{
	return object_bytes(&(struct object){ operand->type, operand->place });
}

static bool is_shown_whole(const struct type *type)
{
	type = type_expanded(type);
	return type->size &&
	       (type->kind == TYPE_ARRAY || (type->kind == TYPE_STRUCT && type->members.count));
}

struct value operand_value(const struct operand *operand, struct syntax *term)
{
	struct value value = { .is_string = true };
	size_t failures = term->failures;
	struct elements elements;

	if (operand->type && operand_holds_text(operand, false)) {
		value.node = operand_string(operand, term);
	} else if (operand->type && elements_of(operand, &elements)) {
		value.node = list_of(&elements, term);
	} else if (operand->type && is_shown_whole(operand->type)) {
		value.node = operand_bytes(operand);
	} else if (operand->type && operand->type->kind == TYPE_FLOAT && operand->type->size <= 8 &&
		   operand->type->size >= 4) {
		value.node = place_read(&operand->place, operand->type->size * 8, false);
		value.is_string = false;
	} else {
		value.node = operand_number(operand, term);
		value.is_string = false;
	}
	value.type = term->failures == failures ? operand->type : NULL;
	return value;
}

struct operand operand_length(const struct operand *operand, struct syntax *term)
{
	struct elements elements;

	if (!operand->type)
		return *operand;
	if (elements_of(operand, &elements))
		return operand_of_integer(elements.length, true);
	if (operand->type->kind == TYPE_ARRAY && operand->type->element_count)
		return operand_of_integer(node_constant(operand->type->element_count), true);
	return bind_failed(term, "this is %s that stores no length", describe(operand));
}

static struct operand no_such_member(const struct type *type, struct syntax *term)
{
	struct suggestions near = { term->text };

	vector_for_each(other, &type->members)
		suggestions_offer(&near, other->name);
	return bind_failed(term, "struct %s has no member '%s'%s%s", type->name ?: "{...}",
			   term->text, suggestions_text(&near),
			   type->members.count ? ""
					       : ", or none that the debug information describes");
}

struct operand operand_member(const struct binding *binding, const struct operand *base,
			      struct syntax *term)
{
	struct operand holder = *base;
	enum member_result result = MEMBER_IS_MISSING;
	const char *global_name = NULL;
	struct object object;

	for (int i = 0; i < LONGEST_CHAIN && !holder.string && result == MEMBER_IS_MISSING; i++) {
		object = (struct object){ holder.type, holder.place };
		result = object_member(&object, term->text, &global_name);
		if (holder.type->kind == TYPE_POINTER)
			holder = operand_target(&holder);
		else if (is_owner(holder.type))
			holder = pointer_in(&holder);
		else
			break;
	}
	if (result == MEMBER_IS_AMBIGUOUS)
		return bind_failed(term, "several bases have a member '%s': write BASE::%s",
				   term->text, term->text);
	if (result == MEMBER_IS_FOUND && !global_name)
		return (struct operand){ object.type, object.place, object.bit_size };
	if (result == MEMBER_IS_FOUND)
		return name_find_global(binding, global_name, term, &holder)
			       ? holder
			       : (struct operand){ object.type };
	if (holder.type->kind != TYPE_STRUCT)
		return bind_failed(term, "what is before '%s' is %s, not a struct%s", term->text,
				   describe(&holder),
				   base->untyped_name || holder.type->kind == TYPE_OTHER
					   ? ": cast it, as in ((struct NAME *)p)->member"
					   : "");
	return no_such_member(holder.type, term);
}

struct operand operand_element(const struct operand *base, const struct node *index,
			       struct syntax *term)
{
	struct elements elements = { .type = type_expanded(base->type)->target };
	struct operand element = { .place = base->place };
	const struct node *offset;

	elements_of(base, &elements);
	element.type = elements.type;
	if (!element.type || base->string || element.type->kind == TYPE_OTHER)
		return bind_failed(term,
				   "this is %s, which has no elements of a known type to read",
				   describe(base));
	/* Past the end, this divides by zero, which makes the element unknown. */
	if (elements.length)
		index = node_binary(OP_DIVIDE, index, node_binary(OP_LESS, index, elements.length));
	offset = node_binary(OP_MULTIPLY, index, node_constant(type_expanded(element.type)->size));
	if (base->type->kind == TYPE_ARRAY && offset->op == OP_CONSTANT &&
	    offset->number <= UINT32_MAX)
		element.place.bit_offset += offset->number * 8;
	else
		element.place =
			place_in_memory(node_binary(OP_ADD, operand_start(base, term), offset));
	return element;
}
