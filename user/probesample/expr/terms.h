/* What the files that bind the kinds of terms share. */
#pragma once

#include "probesample/expr/operand.h"

/* With a reference replaced by what it refers to. */
struct operand bind_term(struct binding *binding, struct syntax *term);
/* Unknown, with the failure counted, unless the term is an integer or a pointer. */
const struct node *bind_number(struct binding *binding, struct syntax *term);

/* conversions.c. Of two types, an operation has the later. */
enum arithmetic_type {
	AS_INT,
	AS_UNSIGNED_INT,
	AS_LONG,
	AS_UNSIGNED_LONG,
};

static inline bool arithmetic_is_signed(enum arithmetic_type type)
{
	return type == AS_INT || type == AS_LONG;
}

enum arithmetic_type promoted_type(const struct operand *operand);
enum arithmetic_type common_type(const struct operand *left, const struct operand *right);
const struct node *operand_converted(const struct operand *operand, enum arithmetic_type type,
				     struct syntax *term);
struct operand operand_of_arithmetic(const struct node *node, enum arithmetic_type type);
struct operand operand_of_literal(const struct syntax *term);

/* functions.c */
struct operand bind_call(struct binding *binding, struct syntax *term);

/* pointers.c */
struct operand bind_cast(struct binding *binding, struct syntax *term);
struct operand bind_sizeof(struct binding *binding, struct syntax *term);
struct operand bind_address(struct binding *binding, struct syntax *term);
/* An array becomes a pointer to its first element. */
struct operand operand_decayed(struct operand operand);
/* For + and -, of which at least one side is a pointer. */
struct operand bind_pointer_sum(struct syntax *term, const struct operand *left,
				const struct operand *right);

/* texts.c: ==, !=, ~ and !~ with a string in quotes. */
struct operand bind_text_test(struct binding *binding, struct syntax *term);

/* warnings.c */
void warn_if_big_endian(const struct binding *binding, const struct operand *operand,
			const struct syntax *term);
void warn_of_untyped(const struct binding *binding, const char *name);
/* Of an operator whose operands' types make it mean something else than it seems to. */
void warn_of_operands(const struct binding *binding, const struct syntax *term,
		      const struct operand *left, const struct operand *right);
