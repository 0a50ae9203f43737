/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* One key's totals for --count-by, --sum and --hist, and how a hit adds to them. */
#pragma once

#include "shared.h"

/*
 * When aggregating, a hit's first value is for --hist, its second for --sum if that is given, and
 * the rest are the keys.
 */
#define AGGREGATED_VALUE 0
#define AGGREGATED_SUMMAND 1
/* In the map's key, the first value gives way to the bits of the unknown keys, and the site. */
#define AGGREGATED_SITE_SHIFT 32

/* Sums are modulo 2^64. */
struct aggregate {
	__u64 count;
	/* --sum: the sums of the values whose top bit is clear, and of the others. */
	__u64 summands[2], unknown_summands;
	/* --hist: `sum` is of the values whose top bit is clear. */
	__u64 unknown, sum;
	/* Indexed by the value's sign bit, then by the bit length of its absolute value. */
	__u64 buckets[2][65];
};
ASSERT_SIZE(struct aggregate, 1088);

/* Without branches, which would multiply the verifier's work. */
SHARED_INLINE __u64 bit_length(__u64 value)
{
	__u64 length = 0;

#ifdef __bpf__
#pragma unroll
#endif
	for (__u64 step = 32; step; step /= 2) {
		__u64 shift = -(value >> step);

		OPAQUE(shift);
		shift = (shift >> 63) * step;
		value >>= shift;
		length += shift;
	}
	return length + value;
}

SHARED_INLINE void aggregate_observe(struct aggregate *aggregate, const __u64 *values,
				     __u32 unknown, bool has_histogram, bool has_sum)
{
	__u64 value = values[AGGREGATED_VALUE], sign = value >> 63, length;

	__sync_fetch_and_add(&aggregate->count, 1);
	if (has_sum && (unknown >> AGGREGATED_SUMMAND & 1))
		__sync_fetch_and_add(&aggregate->unknown_summands, 1);
	else if (has_sum)
		__sync_fetch_and_add(&aggregate->summands[values[AGGREGATED_SUMMAND] >> 63],
				     values[AGGREGATED_SUMMAND]);
	if (!has_histogram)
		return;
	length = bit_length((value ^ -sign) + sign);
	OPAQUE(length);
	if (!(unknown >> AGGREGATED_VALUE & 1) && length <= 64) {
		__sync_fetch_and_add(&aggregate->buckets[sign][length], 1);
		__sync_fetch_and_add(&aggregate->sum, value & (sign - 1));
	} else {
		__sync_fetch_and_add(&aggregate->unknown, 1);
	}
}

SHARED_INLINE void aggregate_add(struct aggregate *total, const struct aggregate *part)
{
	for (unsigned long i = 0; i < sizeof(*total) / sizeof(__u64); i++)
		// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it has no padding
		((__u64 *)total)[i] += ((const __u64 *)part)[i];
}
