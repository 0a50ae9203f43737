/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The aggregate sink: counts matches by a key, with a histogram of a value. */
#pragma once

#include "map_access.bpf.h"
#include "probesample/counts.bpf.h"

struct aggregate empty_aggregate;

/*
 * The key is the start of a hit's `args`, with the --hist value replaced by a flag for "the key is
 * unknown". User space sets the key's size.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct aggregate));
} aggregates SEC(".maps");

MAP_ACCESS(aggregates, struct aggregate)

/* Without branches, which would multiply the verifier's work. */
static __always_inline __u64 bit_length(__u64 value)
{
	__u64 length = 0;

#pragma unroll
	for (__u64 step = 32; step; step /= 2) {
		__u64 shift = -(value >> step);

		OPAQUE(shift);
		shift = (shift >> 63) * step;
		value >>= shift;
		length += shift;
	}
	return length + value;
}

static __always_inline void add_to_aggregate(struct probesample_hit *hit,
					     struct site_counts *counts)
{
	__u64 value = hit->args[AGGREGATED_VALUE], sign = value >> 63, length;
	struct aggregate *aggregate;

	hit->args[AGGREGATED_VALUE] = !probesample_known(hit, AGGREGATED_KEY);
	aggregate = map_find_or_add(&aggregates, hit->args, &empty_aggregate);
	if (!aggregate) {
		count(&counts->uncounted);
		return;
	}
	count(&aggregate->count);
	length = bit_length((value ^ -sign) + sign);
	OPAQUE(length);
	if (probesample_known(hit, AGGREGATED_VALUE) && length <= 64) {
		count(&aggregate->buckets[sign][length]);
		__sync_fetch_and_add(&aggregate->sum, value & (sign - 1));
	} else {
		count(&aggregate->unknown);
	}
}
