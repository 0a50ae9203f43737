/* Which libraries a command will load as it starts. */
#pragma once

#include "lib/base/vector.h"

/* Both are interned. */
struct needed_library {
	const char *name, *path;
};

typedef VECTOR(struct needed_library) needed_list;

/*
 * For a program's name or path; for a script, those of its interpreter. Empty if it is static or
 * cannot be found. The answer is for the environment that the command will get.
 */
const needed_list *loader_list_libraries(const char *program);
