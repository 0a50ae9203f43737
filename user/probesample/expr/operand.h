/* A typed term of an expression, while it is being bound. Failures are counted in `term`. */
#pragma once

#include "probesample/expr/bind.h"
#include "probesample/expr/object.h"

struct operand {
	/* NULL if binding failed. */
	const struct type *type;
	struct place place;
	uint64_t bit_size;
	/* Set only for comm and the likes of str(), which are strings with no pointer value. */
	const struct node *string;
	/* If it is, or is computed from, a register of unknown type: the name of that. */
	const char *untyped_name;
	/* C would make it an int, although its type has 64 bits. */
	bool is_int;
};

/* Counts a failure at this site and keeps the term's first message, for bind_check(). */
struct operand bind_failed(struct syntax *term, const char *format, ...) PRINTF_LIKE(2);

struct operand operand_of_integer(const struct node *node, bool is_signed);
struct operand operand_of_string(const struct node *string);
/* A reference becomes what it refers to, and a smart pointer a plain one. */
struct operand operand_resolved(struct operand operand);

const struct node *operand_number(const struct operand *operand, struct syntax *term);
/* The address of its first element. */
const struct node *operand_start(const struct operand *operand, struct syntax *term);
const struct node *operand_string(const struct operand *operand, struct syntax *term);
/* As a number, a string, a list or a struct, whichever its type calls for. */
struct value operand_value(const struct operand *operand, struct syntax *term);
struct operand operand_length(const struct operand *operand, struct syntax *term);

/* These need an operand that has a type. */
struct operand operand_target(const struct operand *pointer);
const struct node *operand_bytes(const struct operand *operand);
bool operand_holds_text(const struct operand *operand, bool any_bytes);
struct operand operand_member(const struct binding *binding, const struct operand *base,
			      struct syntax *term);
struct operand operand_element(const struct operand *base, const struct node *index,
			       struct syntax *term);
