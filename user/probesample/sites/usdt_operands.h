/* Parses the arguments of a USDT note, which are operands in the assembler's syntax. */
#pragma once

#include "probesample/expr/scope.h"

struct usdt_context {
	/* The file's load bias. */
	const struct node *bias;
	/* A symbol's address in the file, or 0. */
	uint64_t (*find_symbol)(const void *owner, const char *name);
	const void *owner;
};

/* Adds arg0, arg1 and so on. One whose operand is not understood has no place. */
void usdt_add_arguments(struct scope *scope, const char *text, const struct usdt_context *context);
