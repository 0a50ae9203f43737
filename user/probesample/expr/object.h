/* A value in the traced program: where its members are, and a container's elements. */
#pragma once

#include "probesample/expr/place.h"
#include "probesample/expr/type.h"

struct object {
	const struct type *type;
	struct place place;
	/* 0 unless it is a bit-field. */
	uint64_t bit_size;
};

enum member_result {
	MEMBER_IS_MISSING,
	MEMBER_IS_FOUND,
	MEMBER_IS_AMBIGUOUS,
};

/*
 * Makes the object into its member, by the rules of C++ and Go: anonymous members are looked into,
 * and then bases. `name` can be Base::member. A static member sets `*global_name`, any other NULL.
 */
enum member_result object_member(struct object *object, const char *name, const char **global_name);

/* A buffer of the object's bytes. Unknown if it is in registers, and has more than 16. */
const struct node *object_bytes(const struct object *object);

struct elements {
	const struct node *data, *length;
	const struct type *type;
	bool is_text;
};

/* False unless it is a string, slice or vector of a language's library. */
bool object_elements(const struct object *object, struct elements *elements);
