/* Reads and writes BPF maps without making the kernel skip probes: see bpf/map_access.h. */
#pragma once

#include <bpf/libbpf.h>

#include "map_access.h"

/* A BPF hash map, with the BPF program through which user space accesses it. */
struct hash_map {
	const struct bpf_map *map;
	int program;
	struct map_request *request;
};

#define HASH_MAP_OF(skel, name)                                                                    \
	(&(const struct hash_map){ (skel)->maps.name,                                              \
				   bpf_program__fd((skel)->progs.access_##name),                   \
				   &(skel)->bss->map_request })

/* Each returns false on failure. map_insert() fails if the key already exists. */
bool map_lookup(const struct hash_map *map, const void *key, void *value);
bool map_insert(const struct hash_map *map, const void *key, const void *value);
bool map_delete(const struct hash_map *map, const void *key);

typedef void map_visitor(void *context, const void *key, const void *value);

/* Visits each entry once, even while BPF adds more. The visitor may delete any entry. */
int map_for_each(const struct hash_map *map, map_visitor *visit, void *context);

/* Maps the values of a BPF_F_MMAPABLE array into memory. NULL with the error set on failure. */
void *map_mmap(const struct bpf_map *map);
const volatile void *map_mmap_readonly(const struct bpf_map *map);
void map_munmap(const struct bpf_map *map, const volatile void *values);

/* Runs a program with BPF_PROG_TEST_RUN. Returns its result, or a negative errno. */
int program_run(int program);
/*
 * How often the kernel skipped the program because it was already running on that CPU. Always 0
 * before Linux 5.12, whose bpf_prog_get_info_by_fd() added recursion_misses.
 */
uint64_t program_misses(int program);
