/* Describes a type down to its scalars. docs/recording.md has the keys. */
#include "probesample/recording/shapes.h"

#include <probekit/filter.h>

#include "lib/base/table.h"
#include "lib/base/text.h"

/* No value has more bytes. */
#define MOST_BITS (PROBESAMPLE_WORDS * UINT64_C(64))
/* These keep a shape well within the size of a record. */
#define MOST_PARTS 200
#define MOST_ENUMERATORS 64
#define DEEPEST_SHAPE 8

static json_t *describe(const struct type *type, uint64_t start, int depth, size_t *parts);

static json_t *json_name(const char *bytes)
{
	char *text = text_as_utf8(bytes);
	json_t *string = json_string(text);

	free(text);
	return string;
}

static json_t *describe_members(const struct type *type, uint64_t start, int depth, size_t *parts)
{
	json_t *members = json_array(), *own;

	vector_for_each(member, &type->members) {
		if (member->global_name || member->vtable_distance ||
		    (!member->name && member->bit_size) || !type_expanded(member->type)->size ||
		    (member->is_base && !member->name && !member->type->members.count))
			continue;
		/* A member with no `kind` marks that the rest are left out. */
		if (start + member->bit_offset >= MOST_BITS || *parts >= MOST_PARTS) {
			json_array_append_new(members, json_object());
			break;
		}
		own = describe(member->type, start + member->bit_offset, depth + 1, parts);
		json_object_set_new(own, "bit", json_integer((json_int_t)member->bit_offset));
		if (member->bit_size)
			json_object_set_new(own, "bits",
					    json_integer((json_int_t)member->bit_size));
		if (member->name || member->is_base)
			json_object_set_new(own, "name",
					    json_name(member->name ?: member->type->name ?: "base"));
		json_array_append_new(members, own);
	}
	return members;
}

static json_t *describe_enumerators(const struct type *type)
{
	json_t *list = json_array();

	vector_for_each(enumerator, &type->enumerators)
		json_array_append_new(list, json_pack("[I o]", (json_int_t)enumerator->value,
						      json_name(enumerator->name ?: "")));
	return list;
}

static bool is_text(const struct type *array)
{
	return array->target->is_char && !strcmp(array->target->name ?: "char", "char");
}

static const char *kind_of(const struct type *type, int depth)
{
	if (type_is_scalar(type))
		return type->kind == TYPE_POINTER ? "pointer"
		       : type->is_signed	  ? "signed"
						  : "unsigned";
	if (type->kind == TYPE_FLOAT)
		return "float";
	if (type->kind == TYPE_ARRAY && depth < DEEPEST_SHAPE)
		return is_text(type) ? "text" : "array";
	return type->members.count && depth < DEEPEST_SHAPE ? "struct" : "unknown";
}

static json_t *describe(const struct type *type, uint64_t start, int depth, size_t *parts)
{
	const char *kind = kind_of(type_expanded(type), depth);
	json_t *shape = json_pack("{ss sI}", "kind", kind, "size", (json_int_t)type->size);

	++*parts;
	if (!strcmp(kind, "struct"))
		json_object_set_new(shape, "members", describe_members(type, start, depth, parts));
	if (!strcmp(kind, "array"))
		json_object_set_new(shape, "element",
				    describe(type->target, start, depth + 1, parts));
	if (type->kind == TYPE_ENUM && type->enumerators.count <= MOST_ENUMERATORS) {
		json_object_set_new(shape, "enumerators", describe_enumerators(type));
		*parts += type->enumerators.count / 2;
	}
	return shape;
}

json_t *shape_of(const struct type *type)
{
	static struct table shapes;
	json_t **shape;

	if (!type || type_expanded(type)->container.kind ||
	    (type->kind != TYPE_STRUCT && (type->kind != TYPE_ARRAY || is_text(type))))
		return NULL;
	shape = table_get(&shapes, &type, sizeof(void *), sizeof(void *), NULL);
	*shape = *shape ?: describe(type, 0, 0, &(size_t){ 0 });
	return *shape;
}
