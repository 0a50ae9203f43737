/* Demangling of C++ and Rust symbol names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Enough for all but the names that template expansion has blown up, which stay mangled. */
#define LONGEST_DEMANGLED 4000
#define ANONYMOUS_NAMESPACE "(anonymous namespace)"

static inline bool is_mangled(const char *name)
{
	return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* A thunk adjusts `this` for a virtual call through a base class, and goes on to the function. */
static inline bool is_thunk(const char *name)
{
	return is_mangled(name) && name[2] == 'T' && name[3] && strchr("hvc", name[3]);
}

/*
 * Demangles `name` into `buffer`, without parameters or hashes. Returns `name` itself if it is not
 * a mangled name, or if the result does not fit.
 */
const char *demangle(const char *name, char *buffer, size_t size);
/*
 * The same, but for a thunk the name of the function that it leads to. `with_parameters`, a C++
 * name keeps those and its qualifiers, with std::string spelt so.
 */
const char *demangle_target(const char *name, bool with_parameters, char *buffer, size_t size);
bool is_constructor_or_destructor(const char *name);
/* demangle() into an interned string. */
const char *demangled(const char *name);
