/* The names that an expression can use at one site. */
#pragma once

#include "probesample/expr/place.h"
#include "probesample/expr/type.h"

struct variable {
	const char *name;
	const struct type *type;
	struct place place;
	/* A parameter whose name a local has taken. It still goes by its position. */
	bool is_hidden;
	/*
	 * Not in scope in the source: yet to be declared, or of a function that this is inlined in.
	 */
	bool is_out_of_scope;
	/* A global that this source file only declares. */
	bool is_declaration;
	/* A kernel global whose place is only that of the template for each CPU's copy. */
	bool is_per_cpu;
};

struct scope {
	/* The parameters in order, then the locals, innermost first, then those out of scope. */
	VECTOR(struct variable) variables;
	size_t parameter_count;
	/* Some are missing from `variables`, so the positions of the rest are not known. */
	bool lacks_parameters;
	/* There is no DWARF or BTF, so each argument is a whole register. */
	bool is_untyped;
	/* Then, whether the calling convention also gives the arguments past those listed. */
	bool has_more_arguments;
	/* The return type, or NULL if the return value cannot be trusted. */
	const struct type *result;
	/* Where that is at the return. Empty if the calling convention is C's. */
	struct place result_place;
	/* No caller reads the result, so the compiler may have stopped setting it. */
	bool may_lack_result;
	/* A clone, whose callers have not been looked at. */
	bool has_doubtful_result;

	/*
	 * Optional. Finds a global variable or an enumerator; `owner` is its private data. If the
	 * name is ambiguous, `found` has no type, and the choices as its name.
	 */
	bool (*find_global)(const struct scope *scope, const char *name, struct variable *found);
	/* Optional. Finds a type that the function's own source file defines, or returns NULL. */
	const struct type *(*find_type)(const struct scope *scope, const char *name);
	const void *owner;
};

/* The rest of the probed program or kernel, which is searched last. */
struct outer_scope {
	/* As a scope's `find_global`. A symbol that nothing describes has the type `type_other`. */
	bool (*find_variable)(const struct outer_scope *outer, const char *name,
			      struct variable *found);
	/* Corrects the place of a scope's global, if the running kernel knows better. */
	void (*relocate)(const struct outer_scope *outer, struct variable *global);
	/* NULL or &type_ambiguous if it fails. A name is as in C, as "struct stat" or "pid_t". */
	const struct type *(*find_type)(const struct outer_scope *outer, const char *name);
	/* That of `current`, or NULL. */
	const struct type *(*task_type)(void);
	/*
	 * Only in user code: where the thread has its errno, if the code is the C library's; or
	 * NULL. Sets `may_be_stale` if the function can return -1 and leave errno alone.
	 */
	const struct node *(*errno_address)(const struct outer_scope *outer, bool *may_be_stale);
};

/* Parameters arg0, arg1 and so on, of 64 bits each, that have no places yet. */
struct scope scope_of_words(size_t count);
/*
 * A scope of arg0 to arg5. `can_be_read` should be true only at the entry of a function that is not
 * a clone; elsewhere the registers no longer hold the arguments.
 */
struct scope scope_untyped(bool can_be_read);
/* The same for Go, with each integer register of its calling convention. */
struct scope scope_untyped_go(bool can_be_read);

/* The place at the entry of that argument, if each takes one word. */
struct place abi_place_of_word(size_t index);
/*
 * Sets each parameter's place at the function's entry. From the first parameter whose passing is
 * uncertain, places are left empty.
 */
void abi_place_parameters(struct variable *parameters, size_t count, const struct type *result);

/*
 * The same for Go, whose results get their places at the return. Returns the size of the stack that
 * the caller reserves, or -1 if a type is not understood.
 */
int64_t go_abi_place(struct variable *parameters, size_t count, struct variable *results,
		     size_t result_count);

/* Go's DWARF can have a piece for each field, and none for the padding between them. */
struct place go_place_with_padding(const struct place *given, const struct type *type);

static inline const struct variable *scope_find(const struct scope *scope, const char *name)
{
	vector_for_each(variable, &scope->variables)
		if (variable->name && !variable->is_hidden && !strcmp(variable->name, name))
			return variable;
	return NULL;
}

static inline struct variable variable_of_enumerator(const struct type *type,
						     const struct enumerator *enumerator)
{
	return (struct variable){ enumerator->name, type,
				  place_of_value(node_constant(enumerator->value)) };
}
