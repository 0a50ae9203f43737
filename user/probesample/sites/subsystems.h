/*
 * Which subsystem a tracepoint belongs to, as the "sched" of sched:sched_switch. BTF does not say.
 */
#pragma once

#include <stdbool.h>

/* False if neither tracefs nor the kernel's memory can be read. */
bool subsystems_are_known(void);
/* NULL if that is not known, or if the tracepoint has no trace event. */
const char *subsystem_of(const char *tracepoint);
