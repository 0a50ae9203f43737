/* Gives libbpf only those kernel types that a BPF object's CO-RE relocations can reach. */
#pragma once

#include <bpf/btf.h>
#include <stdbool.h>

/*
 * The types of `kernel` that `object`, a BPF ELF file in memory, is relocated against. With
 * `modules`, a directory like /sys/kernel/btf, a type that `kernel` lacks is looked for there.
 * Returns NULL if the object needs all of the kernel's types. The caller frees the result.
 */
struct btf *core_types_for(const void *object, size_t size, const struct btf *kernel,
			   const char *modules);
