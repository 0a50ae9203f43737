/* C types, whether DWARF or BTF describes them. Types are never freed. */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>

#include "lib/base/vector.h"

enum type_kind {
	TYPE_OTHER, /* void, a function, or what we cannot describe */
	TYPE_INTEGER,
	TYPE_ENUM,
	TYPE_POINTER,
	TYPE_FLOAT,
	TYPE_ARRAY,
	TYPE_STRUCT, /* or a union */
};

struct member {
	const char *name; /* NULL if anonymous */
	const struct type *type;
	uint64_t bit_offset;
	/* 0 unless it is a bit-field. */
	uint64_t bit_size;
};

struct enumerator {
	const char *name;
	uint64_t value;
};

struct type {
	enum type_kind kind;
	const char *name;
	uint64_t size;
	bool is_signed, is_char;
	/* How it is passed cannot be told from its members, as for a C++ class or a vector. */
	bool is_opaque_to_abi;

	/* Valid only after type_expanded(). `target` is the pointee or element type. */
	const struct type *target;
	uint64_t element_count;
	VECTOR(struct member) members;
	VECTOR(struct enumerator) enumerators;

	/* Fills in the fields above on first use, from the DIE or BTF id kept in `source`. */
	void (*expand)(struct type *type);
	uint64_t source[4];
};

extern const struct type type_other;

const struct type *type_integer(uint64_t size, bool is_signed);
const struct type *type_char_pointer(void);
const struct type *type_expanded(const struct type *type);
/* Looks into anonymous members too. */
bool type_find_member(const struct type *type, const char *name, struct member *found);
const char *type_enumerator_name(const struct type *type, uint64_t value);
/* Returns the interned type for `owner` and `key`. If `*is_new`, the caller fills it in. */
struct type *type_get(const void *owner, uint64_t key, bool *is_new);

const struct type *type_from_btf(const struct btf *btf, __u32 id);

static inline bool type_is_scalar(const struct type *type)
{
	return type->kind >= TYPE_INTEGER && type->kind <= TYPE_POINTER && type->size &&
	       type->size <= sizeof(uint64_t);
}
