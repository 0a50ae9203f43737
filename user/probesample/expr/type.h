/* Types, whether DWARF or BTF describes them. Types are never freed. */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>

#include "lib/base/vector.h"
#include "probesample/expr/display.h"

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
	/* A base class, or an embedded field in Go. The struct's own members hide its members. */
	bool is_base;
	/* For a virtual base: how far before the vtable's address point its offset is. Else 0. */
	uint64_t vtable_distance;
	/* For a static member: the qualified name of its variable. Else NULL. */
	const char *global_name;
};

/* How a type of a language's library leads to its contents. */
enum container_kind {
	CONTAINER_NONE,
	/* A smart pointer. */
	CONTAINER_OWNER,
	CONTAINER_COUNTED,
	/* The second word is the end, not the length. */
	CONTAINER_BOUNDED,
	/* libstdc++'s old std::string, which has its length in front of the characters. */
	CONTAINER_COPY_ON_WRITE,
	/* libc++'s std::string, which holds a short text in place of these words. */
	CONTAINER_SHORT_OR_LONG,
};

struct container {
	enum container_kind kind;
	bool is_text;
	/* In bytes. */
	uint64_t data_offset, length_offset;
	const struct type *element;
};

struct enumerator {
	const char *name;
	uint64_t value;
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): initialisers rely on this order
struct type {
	enum type_kind kind;
	const char *name;
	uint64_t size;
	bool is_signed, is_char, is_reference;
	/* How it is passed cannot be told from its members, as for a C++ class or a vector. */
	bool is_opaque_to_abi;
	bool is_union, is_big_endian;
	enum display display;
	/* The typedef's name, for an integer or for what has no name of its own. Else NULL. */
	const char *alias;

	/* Valid only after type_expanded(). `target` is the pointee or element type. */
	const struct type *target;
	uint64_t element_count;
	VECTOR(struct member) members;
	VECTOR(struct enumerator) enumerators;
	struct container container;

	/* Fills in the fields above on first use, from the DIE or BTF id kept in `source`. */
	void (*expand)(struct type *type);
	uint64_t source[4];
};

/* The second is what a search gives for a name that has several meanings. */
extern const struct type type_other, type_ambiguous;

const struct type *type_integer(uint64_t size, bool is_signed);
const struct type *type_char(void);
const struct type *type_pointer_to(const struct type *target);
/* `type` as a typedef names it. The name must last. */
const struct type *type_alias(const struct type *type, const char *name);
const struct type *type_shown_as(const struct type *type, enum display display);
/* An enum whose enumerators are the texts that ?: chooses among, and the value of one. */
const struct type *type_of_labels(void);
uint64_t type_label(const char *text);
const struct type *type_expanded(const struct type *type);
/* NULL if there is none. To look into bases and anonymous members too, use object_member(). */
const struct member *type_own_member(const struct type *type, const char *name);
const char *type_enumerator_name(const struct type *type, uint64_t value);
/* Returns the interned type for `owner` and `key`. If `*is_new`, the caller fills it in. */
struct type *type_get(const void *owner, uint64_t key, bool *is_new);

/* C's own types, and the integers of fixed sizes, such as u32. NULL for any other name. */
const struct type *type_builtin(const char *name);
/* As C would write it. The text is interned. */
const char *type_text(const struct type *type);

const struct type *type_from_btf(const struct btf *btf, __u32 id);

static inline bool type_is_scalar(const struct type *type)
{
	return type->kind >= TYPE_INTEGER && type->kind <= TYPE_POINTER && type->size &&
	       type->size <= sizeof(uint64_t);
}
