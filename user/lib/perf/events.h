/* Opens perf events, and explains why the kernel refuses one. */
#pragma once

#include <linux/perf_event.h>

/* The descriptor, or -1 with errno set. */
int perf_open(struct perf_event_attr *attr, int pid, int cpu);
/* Sets the error for a failed perf_open(). `purpose` completes "cannot ...". */
int perf_explain_error(int errnum, const char *purpose);
/* Fails, naming the remedy, unless we may open events that cover other users' processes. */
int perf_require_events(void);
