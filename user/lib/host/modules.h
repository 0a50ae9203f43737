/* The kernel's loaded modules, as /proc/modules lists them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/vector.h"

#define MODULES_PATH "/proc/modules"

struct loaded_module {
	/* Interned. */
	const char *name;
	/* Of its code; 0 if the kernel hides addresses. The size counts its data too. */
	uint64_t start, size;
	/* It is past its initialisation, and is not being unloaded. */
	bool is_live;
};

typedef VECTOR(struct loaded_module) module_list;

/* Empty if the file cannot be read. The caller frees it. */
module_list modules_read(const char *path);
