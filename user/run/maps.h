#pragma once

#include <bpf/libbpf.h>

typedef void map_visitor(void *context, int map, const void *key, const void *value);

/* Visits each entry of a hash map once, even while entries come and go. */
int map_for_each(int map, map_visitor *visit, void *context);

/* The values of a BPF_F_MMAPABLE array, or NULL with the error set. */
void *map_share(const struct bpf_map *map);
void map_unshare(const struct bpf_map *map, const volatile void *values);
