/* Demangling of C++ and Rust symbol names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Enough for all but the names that template expansion has blown up, which stay mangled. */
#define LONGEST_DEMANGLED 4000

static inline bool is_mangled(const char *name)
{
	return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/*
 * Demangles `name` into `buffer`, without parameters or hashes. Returns `name` itself if it is not
 * a mangled name, or if the result does not fit.
 */
const char *demangle(const char *name, char *buffer, size_t size);
/* The same, but a C++ name keeps its parameters and qualifiers. */
const char *demangle_signature(const char *name, char *buffer, size_t size);
/* demangle() into an interned string. */
const char *demangled(const char *name);
