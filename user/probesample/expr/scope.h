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
	/* There is no DWARF or BTF, so each argument is a whole register. */
	bool is_untyped;
	/* The return type, or NULL if the return value cannot be trusted. */
	const struct type *result;

	/* Optional. Finds a global variable or an enumerator; `owner` is its private data. */
	bool (*find_global)(const struct scope *scope, const char *name, struct variable *found);
	const void *owner;
};

/*
 * A scope of arg0 to arg5. `can_be_read` should be true only at the entry of a function that is not
 * a clone; elsewhere the registers no longer hold the arguments.
 */
struct scope scope_untyped(bool can_be_read);
/* False if `btf` is NULL or lacks the function. */
bool scope_from_btf(struct scope *scope, const struct btf *btf, const char *function);

/*
 * Sets each parameter's place at the function's entry. From the first parameter whose passing is
 * uncertain, places are left empty.
 */
void abi_place_parameters(struct variable *parameters, size_t count, const struct type *result);

static inline struct variable variable_of_enumerator(const struct type *type,
						     const struct enumerator *enumerator)
{
	return (struct variable){ enumerator->name, type,
				  place_of_value(node_constant(enumerator->value)) };
}
