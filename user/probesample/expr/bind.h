/* Gives an expression its meaning at one site. */
#pragma once

#include "probesample/expr/scope.h"
#include "probesample/expr/syntax.h"

struct value {
	const struct node *node;
	/* NULL if the expression has no meaning here. The node is then unknown. */
	const struct type *type;
	bool is_string, is_duration;
};

struct binding {
	const struct scope *scope;
	/* retval and duration exist. */
	bool at_return;
	/* Set if a register with no type is used without a cast, and if anything is negated. */
	const char *uncast_name;
	bool has_negation;
};

/*
 * What has no meaning at this site is unknown, and noted in the syntax: a glob's functions need
 * not all have the same parameters.
 */
struct value bind_value(struct binding *binding, struct syntax *syntax);
/* As a condition, so that a char pointer is not read as a string. */
const struct node *bind_condition(struct binding *binding, struct syntax *syntax);
/* Fails, with the column, if some part had no meaning at any of the sites. */
int bind_check(const struct syntax *syntax, size_t site_count);
/* A struct counts if its start can be read. */
bool variable_is_readable(const struct variable *variable);
