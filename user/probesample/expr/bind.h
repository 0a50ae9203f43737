/* Binds a parsed expression to the variables and types of one site. */
#pragma once

#include "probesample/expr/scope.h"
#include "probesample/expr/syntax.h"

struct value {
	const struct node *node;
	/* NULL if binding failed at this site. `node` is then node_unknown(). */
	const struct type *type;
	/* It needs a buffer: it is a string, an array, a struct or some bytes. */
	bool is_string;
};

struct binding {
	const struct scope *scope;
	/* With --return: retval and duration are available. */
	bool at_return;
	/* Set while binding the inside of after(). */
	bool is_after;
	/* Output: after() was used. */
	bool has_after;
	/* May be NULL. */
	const struct outer_scope *outer;
	/* The site's name, and the output: whether it was used. */
	const char *probe;
	bool uses_probe;
	/* A trial, which gives no warnings. */
	bool is_quiet;
	bool is_in_user_code;
};

/*
 * A term that fails to bind at this site becomes unknown, and the failure is counted in `syntax`.
 * That is not yet an error, because the functions that a glob matches can have different
 * parameters.
 */
struct value bind_value(struct binding *binding, struct syntax *syntax);
/* Binds a filter. A char pointer is tested against NULL, not read as a string. */
const struct node *bind_condition(struct binding *binding, struct syntax *syntax);
/* Fails, giving the column, if some term failed to bind at every site. */
int bind_check(const struct syntax *syntax, size_t site_count);
/* A struct or array is readable if its first byte is. */
bool variable_is_readable(const struct variable *variable);
