/* Follows members through bases, and builds the nodes for a container's data and length. */
#include "probesample/expr/object.h"

#include <stdio.h>

#include "probesample/expr/counted.h"

/* Damaged debug information can make a struct contain itself. */
#define DEEPEST_BASE 16
#define DEEPEST_IN_WORDS 3
#define MOST_MEMBERS_SEARCHED 100000
/* From the characters of libstdc++'s old std::string back to its _Rep. */
#define COPY_ON_WRITE_HEADER 24

struct member_search {
	/* The class that the name is qualified with, or NULL. */
	const char *class, *name;
	size_t class_length, searched;
};

struct found_member {
	enum member_result result;
	const struct member *member;
	struct object object;
	/* The innermost virtual base on the way: two ways into one lead to the same member. */
	const struct type *virtual_base;
	/* How many of Go's embedded fields are on the way. The least wins. */
	int embeddings;
};

static struct object object_in(const struct object *holder, const struct member *member)
{
	struct object object = { member->type, holder->place, member->bit_size };
	const struct node *address, *vtable;

	object.place.bit_offset += member->bit_offset;
	if (member->vtable_distance) {
		address = place_address(&holder->place);
		vtable = node_unary(OP_LOAD, address, 8);
		object.place = place_in_memory(node_binary(
			OP_ADD, address,
			node_unary(OP_LOAD, node_plus(vtable, -member->vtable_distance), 8)));
	}
	return object;
}

static void merge(struct found_member *found, const struct found_member *other)
{
	if (!other->result || (found->result && found->embeddings < other->embeddings))
		return;
	if (!found->result || other->embeddings < found->embeddings)
		*found = *other;
	else if (other->result == MEMBER_IS_AMBIGUOUS || found->member != other->member ||
		 (!found->member->global_name &&
		  (!found->virtual_base || found->virtual_base != other->virtual_base)))
		found->result = MEMBER_IS_AMBIGUOUS;
}

static bool is_named_class(const struct member_search *search, const struct type *type)
{
	return type->name && strcspn(type->name, "<") == search->class_length &&
	       !strncmp(type->name, search->class, search->class_length);
}

static struct found_member find(struct member_search *search, const struct object *holder,
				bool is_in_class, int depth);

static struct found_member find_in_bases(struct member_search *search, const struct object *holder,
					 bool is_in_class, int depth)
{
	struct found_member found = { 0 }, other;

	vector_for_each(base, &holder->type->members) {
		struct object object;

		if (!base->is_base)
			continue;
		object = object_in(holder, base);
		if (object.type->kind == TYPE_POINTER)
			object = (struct object){ type_expanded(object.type)->target,
						  place_in_memory(
							  place_read(&object.place, 64, false)) };
		other = find(search, &object, is_in_class, depth + 1);
		other.embeddings += base->name != NULL;
		if (!other.virtual_base && base->vtable_distance)
			other.virtual_base = base->type;
		merge(&found, &other);
	}
	return found;
}

static struct found_member find(struct member_search *search, const struct object *holder,
				bool is_in_class, int depth)
{
	struct found_member found = { 0 };

	is_in_class = is_in_class || is_named_class(search, holder->type);
	vector_for_each(member, &type_expanded(holder->type)->members) {
		if (++search->searched > MOST_MEMBERS_SEARCHED || depth > DEEPEST_BASE)
			return found;
		if (is_in_class && member->name && !strcmp(member->name, search->name))
			return (struct found_member){ MEMBER_IS_FOUND, member,
						      object_in(holder, member) };
		if (is_in_class && !member->name && !member->is_base) {
			struct object anonymous = object_in(holder, member);

			found = find(search, &anonymous, true, depth + 1);
			if (found.result)
				return found;
		}
	}
	return find_in_bases(search, holder, is_in_class, depth);
}

enum member_result object_member(struct object *object, const char *name, const char **global_name)
{
	struct member_search search = { .name = name };
	struct found_member found;
	char field[32];

	for (const char *colons; (colons = strstr(search.name, "::")); search.name = colons + 2) {
		search.class = search.name;
		search.class_length = (size_t)(colons - search.name);
	}
	/* rustc calls a tuple's fields __0, __1 and so on. */
	if (*name >= '0' && *name <= '9' && snprintf(field, sizeof(field), "__%s", name) > 0)
		search.name = field;
	found = find(&search, object, !search.class, 0);
	if (found.result == MEMBER_IS_FOUND) {
		*object = found.object;
		*global_name = found.member->global_name;
	}
	return found.result;
}

static const struct node *read_at(const struct object *object, uint64_t offset, uint64_t bits)
{
	struct place place = object->place;

	place.bit_offset += offset * 8;
	return place_read(&place, bits, false);
}

/* Goes by members, since a location has no pieces for the padding between them. */
static void add_to_words(const struct object *object, uint64_t start, const struct node **words,
			 int depth)
{
	const struct type *type = type_expanded(object->type);
	uint64_t bits = object->bit_size ?: type->size * 8, at = object->place.bit_offset - start;
	struct place place = object->place;

	if (type->kind == TYPE_STRUCT && type->members.count <= 128 && depth < DEEPEST_IN_WORDS) {
		vector_for_each(member, &type->members) {
			struct object inner = object_in(object, member);

			if (!member->global_name)
				add_to_words(&inner, start, words, depth + 1);
		}
		return;
	}
	for (uint64_t taken; bits && at < 128; bits -= taken, at += taken) {
		taken = bits < 64 - at % 64 ? bits : 64 - at % 64;
		place.bit_offset = start + at;
		words[at / 64] =
			node_binary(OP_OR, words[at / 64],
				    node_binary(OP_SHIFT_LEFT, place_read(&place, taken, false),
						node_constant(at % 64)));
	}
}

const struct node *object_bytes(const struct object *object)
{
	const struct node *address = place_address(&object->place),
			  *words[] = { node_constant(0), node_constant(0) };
	uint64_t size = type_expanded(object->type)->size;

	if (address->op != OP_UNKNOWN || size > 16 || !size)
		return node_counted(address, node_constant(size), COUNTED_BYTES);
	add_to_words(object, object->place.bit_offset, words, 0);
	return node_counted(words[0], words[1], COUNTED_INLINE(size));
}

/* The lowest bit is set if the text is long. Otherwise the rest of that byte is the length. */
static void choose_short_or_long(const struct object *object, struct elements *elements)
{
	const struct node *first = read_at(object, 0, 8), *one = node_constant(1),
			  *is_long = node_binary(OP_AND, first, one);

	elements->data =
		node_choice(is_long, elements->data, node_plus(place_address(&object->place), 1));
	elements->length =
		node_choice(is_long, elements->length, node_binary(OP_SHIFT_RIGHT, first, one));
}

bool object_elements(const struct object *object, struct elements *elements)
{
	const struct container *container = &type_expanded(object->type)->container;

	if (container->kind <= CONTAINER_OWNER)
		return false;
	*elements = (struct elements){ read_at(object, container->data_offset, 64),
				       read_at(object, container->length_offset, 64),
				       type_expanded(container->element), container->is_text };
	if (container->kind == CONTAINER_BOUNDED)
		elements->length = node_binary(
			OP_DIVIDE, node_binary(OP_SUBTRACT, elements->length, elements->data),
			node_constant(elements->type->size));
	else if (container->kind == CONTAINER_COPY_ON_WRITE)
		elements->length = node_unary(
			OP_LOAD, node_plus(elements->data, (uint64_t)-COPY_ON_WRITE_HEADER), 8);
	else if (container->kind == CONTAINER_SHORT_OR_LONG)
		choose_short_or_long(object, elements);
	return true;
}
