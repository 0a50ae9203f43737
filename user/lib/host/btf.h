/* The running kernel's BTF, and feature tests based on the types in it. */
#pragma once

#include <bpf/btf.h>
#include <stdbool.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* For --btf: reads BTF from this file instead. Call it before the other functions here. */
int host_use_btf(const char *path);
int host_require_btf(void);
/* NULL if host_require_btf() fails. */
const struct btf *host_btf(void);
bool host_has_type(const char *name, unsigned int kind);
bool host_has_member(const char *struct_name, const char *name);
bool host_has_enumerator(const char *name);
bool host_has_tracepoint(const char *name);
/* Whether a tp_btf program can be loaded. That needs the kernel's own BTF, not that of --btf. */
bool host_has_typed_tracepoints(void);
