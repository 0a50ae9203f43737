/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Knows which return addresses have a probe, and reports the others: see return_places.h. */
#pragma once

#include "probesample/counts.bpf.h"

/* From RETURN_PLACE_KEY() to the probe's distance from the return address. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} return_places SEC(".maps");

MAP_ACCESS(return_places, __u32)

/* So that each is reported once, and again only after many others. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct unprobed_place);
	__type(value, __u8);
} reported_places SEC(".maps");

/* Of struct unprobed_place. User space sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} unprobed_places SEC(".maps");

static __always_inline bool has_breakpoint(__u64 address)
{
#ifdef __TARGET_ARCH_x86
	const __u8 breakpoint = 0xcc;
	__u8 code = 0;
#else
	const __u32 breakpoint = 0xd42000a0;
	__u32 code = 0;
#endif

	bpf_probe_read_user(&code, sizeof(code), (void *)address);
	return code == breakpoint;
}

/* Returns whether the call will pass a probe of its site as it returns to this address. */
static __noinline bool check_return_place(__u32 site, __u64 address)
{
	struct unprobed_place place = { address, current_pid(), site };
	__u32 key = RETURN_PLACE_KEY(site, address);
	const __u32 *distance = bpf_map_lookup_elem(&return_places, &key);

	if (distance && has_breakpoint(address + *distance))
		return true;
	if (!bpf_map_lookup_elem(&reported_places, &place) &&
	    !bpf_ringbuf_output(&unprobed_places, &place, sizeof(place), 0))
		bpf_map_update_elem(&reported_places, &place, &key, BPF_ANY);
	return false;
}
