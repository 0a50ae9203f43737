/* Demangling of C++ symbol names. */
#pragma once

#include <stddef.h>

/*
 * Demangles `name` into `buffer`, without its parameters. Returns `name` itself if it is not a
 * mangled name, or if the result does not fit.
 */
const char *demangle(const char *name, char *buffer, size_t size);
