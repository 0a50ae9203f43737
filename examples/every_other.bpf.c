// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Keeps every other call, by flipping a flag in a map of its own. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <probekit/filter.h>

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} flag SEC(".maps");

PROBESAMPLE_FILTER(hit)
{
	__u32 first = 0, *keep = bpf_map_lookup_elem(&flag, &first);

	if (!keep)
		return 0;
	*keep = !*keep;
	return (int)*keep;
}
