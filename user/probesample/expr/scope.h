/* The names that an expression can use at one site. */
#pragma once

#include "probesample/expr/place.h"
#include "probesample/expr/type.h"

struct variable {
	const char *name;
	const struct type *type;
	struct place place;
};

struct scope {
	/* The parameters in order, then the locals, innermost first. */
	VECTOR(struct variable) variables;
	size_t parameter_count;
	/* Without types, each argument is its whole register. */
	bool is_untyped;
	const struct type *result;

	/* Optional. Finds a global variable or an enumerator; `owner` is its own. */
	bool (*find_global)(const struct scope *scope, const char *name, struct variable *found);
	const void *owner;
};

/* arg0 to arg5. Anywhere but at a plain function's entry, they cannot be read. */
struct scope scope_untyped(bool can_be_read);
/* False if `btf` is NULL or lacks the function. */
bool scope_from_btf(struct scope *scope, const struct btf *btf, const char *function);

/* Sets each parameter's place at its function's entry, as far as the calling convention is sure. */
void abi_place_parameters(struct variable *parameters, size_t count, const struct type *result);

static inline struct variable variable_of_enumerator(const struct type *type,
						     const struct enumerator *enumerator)
{
	return (struct variable){ enumerator->name, type,
				  place_of_value(node_constant(enumerator->value)) };
}
