/* The running kernel's BTF, and feature tests based on the types in it. */
#pragma once

#include <bpf/btf.h>
#include <stdbool.h>

#define KERNEL_BTF_DIRECTORY "/sys/kernel/btf"
#define KERNEL_BTF KERNEL_BTF_DIRECTORY "/vmlinux"

/* For --btf: reads BTF from this file instead. Call it before the other functions here. */
int host_use_btf(const char *path);
int host_require_btf(void);
/* NULL if host_require_btf() fails. */
const struct btf *host_btf(void);
/* The same, but NULL with --btf: only the kernel's own BTF has the ids that it goes by. */
const struct btf *host_own_btf(void);
/* The id by which a program attaches to this type; 0 if there is none, or the BTF is from --btf. */
__u32 host_attach_id(const char *name, unsigned int kind);
/* In bytes; -1 if there is no such struct, or it has no such member. */
int host_member_offset(const char *struct_name, const char *name);
bool host_has_type(const char *name, unsigned int kind);
bool host_has_member(const char *struct_name, const char *name);

struct kernel_field {
	const char *struct_name, *name;
};

/* Fails if the kernel lacks one, as RHEL 8 can. `fields` is NULL, or ends with a NULL name. */
int host_require_fields(const struct kernel_field *fields);
bool host_has_enumerator(const char *name);
bool host_has_tracepoint(const char *name);
/* Whether a tp_btf program can be loaded. That needs the kernel's own BTF, not that of --btf. */
bool host_has_typed_tracepoints(void);
