/* The kernel functions at which the epoll system calls begin. */
#pragma once

#include <stddef.h>

#include "epollcount.h"

#define MAX_ENTRY_POINTS 6

struct entry_point {
	/* The fentry backend's programs are enter_NAME and leave_NAME. */
	const char *name;
	const char *function;
	enum epoll_call call;
	bool is_32bit;
};

/* Fills `found` with the entry points that the running kernel has, and returns how many. */
size_t entry_points_find(const struct entry_point *found[MAX_ENTRY_POINTS]);
