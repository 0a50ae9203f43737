/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The programs that serve struct map_request: see map_access.h. */
#pragma once

#include "kernel.bpf.h"
#include "map_access.h"

struct map_request map_request;

/* Returns whether it failed. */
static __always_inline int serve_map_request(void *map, __u32 value_size)
{
	const void *value;

	if (map_request.operation == MAP_INSERT)
		return bpf_map_update_elem(map, map_request.key, map_request.value, BPF_NOEXIST) !=
		       0;
	if (map_request.operation == MAP_DELETE)
		return bpf_map_delete_elem(map, map_request.key) != 0;
	value = bpf_map_lookup_elem(map, map_request.key);
	return !value || bpf_probe_read_kernel(map_request.value, value_size, value);
}

/* Defines the program access_<map>, which user space looks up by that name. */
#define MAP_ACCESS(map, value_type)                                                                \
	_Static_assert(sizeof(value_type) <= sizeof(map_request.value), #map " has large values"); \
	SEC("raw_tp")                                                                              \
	int access_##map(void *context)                                                            \
	{                                                                                          \
		return serve_map_request(&(map), sizeof(value_type));                              \
	}
