/* What this process may do: its capabilities, namespaces and limit on open files. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

bool host_has_capability(int capability);
/* Fails, naming the remedy, unless BPF tracing is permitted. */
int host_require_privileges(void);
/* Fails, naming the remedy, unless we may read other users' descriptors and memory. */
int host_require_inspection(void);
/* The inode of the caller's PID namespace, or 0 for the initial one. */
__u32 host_pid_namespace(void);

/* Raises the soft RLIMIT_NOFILE to the hard one: a run can need a descriptor per CPU or probe. */
void host_raise_nofile_limit(void);
/* Fails unless some descriptors are left, so that no later read of /proc fails unnoticed. */
int host_require_spare_files(void);
