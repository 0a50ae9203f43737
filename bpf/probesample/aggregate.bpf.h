/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The aggregate sink: counts matches by their keys, with a sum and a histogram. */
#pragma once

#include "map_access.bpf.h"
#include "probesample/counts.bpf.h"

struct aggregate empty_aggregate;

/* The key is the start of a hit's `args`: see aggregate.h. User space sets its size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct aggregate));
} aggregates SEC(".maps");

MAP_ACCESS(aggregates, struct aggregate)

static __always_inline void add_to_aggregate(struct probesample_hit *hit,
					     struct site_counts *counts)
{
	__u64 values[] = { hit->args[AGGREGATED_VALUE],
			   settings.has_sum ? hit->args[AGGREGATED_SUMMAND] : 0 };
	struct aggregate *aggregate;

	hit->args[AGGREGATED_VALUE] = hit->unknown & settings.key_mask;
	if (settings.keys_have_site)
		hit->args[AGGREGATED_VALUE] |= (__u64)hit->site << AGGREGATED_SITE_SHIFT;
	if (settings.has_sum)
		hit->args[AGGREGATED_SUMMAND] = 0;
	aggregate = map_find_or_add(&aggregates, hit->args, &empty_aggregate);
	if (aggregate)
		aggregate_observe(aggregate, values, hit->unknown, settings.has_histogram,
				  settings.has_sum);
	else
		count(&counts->uncounted);
}
