/* What the running kernel offers, and what the caller may do with it. */
#pragma once

#include <bpf/btf.h>
#include <stdbool.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

bool host_has_capability(int capability);
/* Fails, naming the remedy, unless BPF tracing is permitted. */
int host_require_privileges(void);
/* Loads the kernel's types, from --btf if it was given. */
int host_require_btf(void);
/* NULL if host_require_btf() fails. */
const struct btf *host_btf(void);
bool host_has_type(const char *name, unsigned int kind);
bool host_has_enumerator(const char *name);
bool host_has_tracepoint(const char *name);
/* Through perf events. Without those, libbpf would write to tracefs. */
bool host_has_kprobes(void);
/* With ftrace off, fentry programs and kprobes at function entries attach but never run. */
int host_require_ftrace(void);
/* The active lockdown mode, or NULL if there is none. */
const char *host_lockdown(void);
/* Each fails, naming the capability, unless we may do that to other users' processes. */
int host_require_inspection(void);
int host_require_perf_events(void);
/* Sets the error for a failed perf_event_open(), which was to do `purpose`. */
int host_explain_perf_error(int errnum, const char *purpose);
const char *host_name(void);
const char *host_release(void);
/* The inode of the caller's PID namespace, or 0 for the initial one. */
__u32 host_pid_namespace(void);
/* A descriptor per CPU or probe can pass the soft limit. The hard one is left alone. */
void host_allow_many_files(void);
/* Fails unless some descriptors are left, so that no later read of /proc fails unnoticed. */
int host_require_spare_files(void);
