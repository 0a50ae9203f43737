/* Interns types, expands them on demand, and looks up enumerators. */
#include "probesample/expr/type.h"

#include <ctype.h>

#include "lib/base/table.h"

const struct type type_other = { .kind = TYPE_OTHER, .name = "void" }, type_ambiguous = { 0 };

/* Keys of the types that are derived from another. Lower ones are an array's dimensions. */
#define KEY_OF_DISPLAY 0x100

struct type *type_get(const void *owner, uint64_t key, bool *is_new)
{
	const uint64_t both[] = { (uintptr_t)owner, key };
	static struct table types;

	return table_get(&types, both, sizeof(both), sizeof(struct type), is_new);
}

const struct type *type_integer(uint64_t size, bool is_signed)
{
	static const char *const names[][2] = { { "unsigned char", "signed char" },
						{ "unsigned short", "short" },
						{ "unsigned int", "int" },
						{ "unsigned long", "long" } };
	bool is_new;
	struct type *type = type_get(NULL, size * 2 + is_signed, &is_new);

	if (is_new)
		*type = (struct type){ TYPE_INTEGER,
				       names[(size > 1) + (size > 2) + (size > 4)][is_signed], size,
				       is_signed };
	return type;
}

const struct type *type_char(void)
{
	static const struct type character = { TYPE_INTEGER, "char", 1, true, true };

	return &character;
}

const struct type *type_pointer_to(const struct type *target)
{
	bool is_new;
	struct type *type = type_get(target, 0, &is_new);

	if (is_new)
		*type = (struct type){ TYPE_POINTER, .size = sizeof(void *), .target = target };
	return type;
}

static struct type *copy_of(const struct type *type, uint64_t key)
{
	bool is_new;
	struct type *copy = type_get(type, key, &is_new);

	if (is_new)
		*copy = *type_expanded(type);
	return copy;
}

const struct type *type_alias(const struct type *type, const char *name)
{
	struct type *copy;

	/* A struct is not copied, since its address tells it from others. */
	if ((type->kind == TYPE_STRUCT || type->kind == TYPE_ENUM) && !type->name && !type->alias)
		((struct type *)type)->alias = name;
	if (type->kind != TYPE_INTEGER || !name)
		return type;
	copy = copy_of(type, (uintptr_t)name);
	copy->alias = name;
	copy->is_big_endian |=
		type->size > 1 && !strncmp(name, "__be", 4) && isdigit(name[4] & 0x7f);
	return copy;
}

const struct type *type_shown_as(const struct type *type, enum display display)
{
	struct type *copy = copy_of(type, KEY_OF_DISPLAY + display);

	copy->display = display;
	return copy;
}

static struct type labels = { TYPE_ENUM, "label", 8 };

const struct type *type_of_labels(void)
{
	return &labels;
}

uint64_t type_label(const char *text)
{
	struct enumerator label = { intern(text), labels.enumerators.count };

	vector_for_each(known, &labels.enumerators)
		if (known->name == label.name)
			return known->value;
	*vector_push(&labels.enumerators) = label;
	return label.value;
}

const struct type *type_expanded(const struct type *type)
{
	void (*expand)(struct type *) = type->expand;

	if (expand) {
		((struct type *)type)->expand = NULL;
		expand((struct type *)type);
	}
	return type;
}

const struct member *type_own_member(const struct type *type, const char *name)
{
	vector_for_each(member, &type_expanded(type)->members)
		if (member->name && !strcmp(member->name, name))
			return member;
	return NULL;
}

const char *type_enumerator_name(const struct type *type, uint64_t value)
{
	uint64_t mask =
		type->size < sizeof(value) ? (UINT64_C(1) << type->size * 8) - 1 : UINT64_MAX;

	vector_for_each(enumerator, &type_expanded(type)->enumerators)
		if (!((enumerator->value ^ value) & mask))
			return enumerator->name;
	return NULL;
}
