/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* A log-linear histogram of nanoseconds: 16 even buckets per power of two, up to 68.7 s. */
#pragma once

#include "shared.h"

#define HISTOGRAM_STEP_BITS 4
#define HISTOGRAM_STEPS (1U << HISTOGRAM_STEP_BITS)
#define HISTOGRAM_RANGE_BITS 36
#define HISTOGRAM_OVERFLOW ((HISTOGRAM_RANGE_BITS - HISTOGRAM_STEP_BITS + 1) * HISTOGRAM_STEPS)

struct histogram {
	__u64 sum_ns;
	__u64 max_ns;
	__u64 buckets[HISTOGRAM_OVERFLOW + 1];
};
ASSERT_SIZE(struct histogram, 4248);

SHARED_INLINE __u64 histogram_index(__u64 ns)
{
	/* Less one, so that upper bounds are inclusive. */
	__u64 rest = ns ? ns - 1 : 0, index = 0;

	if (rest >> HISTOGRAM_RANGE_BITS)
		return HISTOGRAM_OVERFLOW;
#pragma GCC unroll 5
	for (__u64 shift = 16; shift; shift /= 2) {
		if (rest >= (__u64)HISTOGRAM_STEPS << shift) {
			rest >>= shift;
			index += shift * HISTOGRAM_STEPS;
		}
	}
	return index + rest;
}

SHARED_INLINE __u64 histogram_upper_bound(unsigned int index)
{
	unsigned int octave = index / HISTOGRAM_STEPS, step = index % HISTOGRAM_STEPS;

	return octave ? (__u64)(HISTOGRAM_STEPS + step + 1) << (octave - 1) : step + 1;
}

/* For one writer at a time. */
SHARED_INLINE void histogram_add(struct histogram *histogram, __u64 ns)
{
	__u64 index = histogram_index(ns);

	if (ns > histogram->max_ns)
		histogram->max_ns = ns;
	histogram->sum_ns += ns;
	OPAQUE(index);
	if (index <= HISTOGRAM_OVERFLOW)
		histogram->buckets[index]++;
}
