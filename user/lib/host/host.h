/* The host name, the kernel release, and whether kprobes and ftrace are available. */
#pragma once

#include <stdbool.h>

const char *host_name(void);
const char *host_release(void);

/* Whether perf_event_open() can create kprobes. If not, libbpf would write to tracefs. */
bool host_has_kprobes(void);
/* With ftrace off, fentry programs and kprobes at function entries attach but never run. */
int host_require_ftrace(void);
