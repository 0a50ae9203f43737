// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Keeps the calls whose first value is at least a limit, which can be changed during the run:
 *
 *	probesample record -x libc.so.6 malloc -a arg0 --bpf at_least.bpf.o --pin /sys/fs/bpf/big
 *	bpftool map update pinned /sys/fs/bpf/big/limit key 0 0 0 0 value 0 16 0 0 0 0 0 0
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <probekit/filter.h>

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} limit SEC(".maps");

PROBESAMPLE_FILTER(hit)
{
	__u32 first = 0;
	const __u64 *least = bpf_map_lookup_elem(&limit, &first);

	return least && probesample_known(hit, 0) && hit->args[0] >= *least;
}
