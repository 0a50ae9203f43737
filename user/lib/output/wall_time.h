/* The wall-clock time of an event, for matching it with logs. */
#pragma once

#include "lib/output/report.h"

/* Adds a time on the kernel's clock as UTC, to the millisecond. */
void report_wall_time(struct report *parent, const char *key, const char *label,
		      uint64_t kernel_ns);
