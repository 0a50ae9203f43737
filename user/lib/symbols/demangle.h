#pragma once

#include <stddef.h>

/* A C++ name without its parameters, in `buffer`; or else, and if that is too small, `name`. */
const char *demangle(const char *name, char *buffer, size_t size);
