/* --events: one line for each stall. */
#pragma once

#include "epollcount/stalls/stall.h"

/* The caller frees it. */
struct report *stall_event(const struct stall *stall);
/* Adds a time on the kernel's clock as UTC, to the millisecond. */
void report_wall_time(struct report *parent, const char *key, const char *label,
		      uint64_t kernel_ns);
