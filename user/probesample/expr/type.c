/* Interns types, expands them on demand, and looks up members and enumerators. */
#include "probesample/expr/type.h"

#include "lib/base/table.h"

/* Damaged debug information can make a struct contain itself. */
#define DEEPEST_ANONYMOUS 8
#define MOST_MEMBERS_SEARCHED 100000

const struct type type_other = { .kind = TYPE_OTHER, .name = "void" };

struct type *type_get(const void *owner, uint64_t key, bool *is_new)
{
	const uint64_t both[] = { (uintptr_t)owner, key };
	static struct table types;

	return table_get(&types, both, sizeof(both), sizeof(struct type), is_new);
}

const struct type *type_integer(uint64_t size, bool is_signed)
{
	bool is_new;
	struct type *type = type_get(NULL, size * 2 + is_signed, &is_new);

	if (is_new)
		*type = (struct type){ TYPE_INTEGER, is_signed ? "long" : "unsigned long", size,
				       is_signed };
	return type;
}

const struct type *type_char_pointer(void)
{
	static const struct type character = { TYPE_INTEGER, "char", 1, true, true };
	static const struct type pointer = { TYPE_POINTER, "char *", 8, .target = &character };

	return &pointer;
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

static bool find_member(const struct type *type, const char *name, struct member *found, int depth,
			size_t *searched)
{
	vector_for_each(member, &type_expanded(type)->members) {
		if (++*searched > MOST_MEMBERS_SEARCHED)
			return false;
		if (member->name && !strcmp(member->name, name)) {
			*found = *member;
			return true;
		}
		if (!member->name && depth < DEEPEST_ANONYMOUS &&
		    find_member(member->type, name, found, depth + 1, searched)) {
			found->bit_offset += member->bit_offset;
			return true;
		}
	}
	return false;
}

bool type_find_member(const struct type *type, const char *name, struct member *found)
{
	size_t searched = 0;

	return find_member(type, name, found, 0, &searched);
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
