/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* A log-linear histogram of nanoseconds: 16 even buckets per power of two, up to 68.7 s. */
#pragma once

#include "shared.h"

#define HISTOGRAM_STEP_BITS 4
#define HISTOGRAM_STEPS (1U << HISTOGRAM_STEP_BITS)
#define HISTOGRAM_RANGE_BITS 36
#define HISTOGRAM_OVERFLOW ((HISTOGRAM_RANGE_BITS - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS)

struct histogram {
	__u64 sum_ns;
	__u64 max_ns;
	__u64 buckets[HISTOGRAM_OVERFLOW + 1];
};
ASSERT_SIZE(struct histogram, 4248);

#define HISTOGRAM_TABLE_BITS 13

/*
 * BPF cannot count leading zeros, so this table stands in. For a value of up to
 * HISTOGRAM_TABLE_BITS bits, entry `value >> 5` is how many bits the value has beyond five.
 */
static const __u8 histogram_extra_bits[256] __attribute__((unused)) = {
	[1] = 1,	 [2 ... 3] = 2,	  [4 ... 7] = 3,    [8 ... 15] = 4,
	[16 ... 31] = 5, [32 ... 63] = 6, [64 ... 127] = 7, [128 ... 255] = 8,
};

SHARED_INLINE __u64 histogram_index(__u64 ns)
{
	/* Less one, so that upper bounds are inclusive. */
	__u64 rest = ns - 1, octave = 0, shift;

	if (__builtin_expect(rest >> HISTOGRAM_TABLE_BITS != 0, 0)) {
		if (rest >> HISTOGRAM_RANGE_BITS)
			return ns ? HISTOGRAM_OVERFLOW : 0;
		octave = rest >> 29 ? 24 : rest >> 21 ? 16 : 8;
		rest >>= octave;
	}
	shift = histogram_extra_bits[rest >> 5 & 0xff];
	return (octave + shift) * HISTOGRAM_STEPS + (rest >> shift);
}

SHARED_INLINE __u64 histogram_upper_bound(unsigned int index)
{
	unsigned int octave = index / HISTOGRAM_STEPS, step = index % HISTOGRAM_STEPS;

	return octave ? (__u64)(HISTOGRAM_STEPS + step + 1) << (octave - 1) : step + 1;
}

/* A compact form, for tables of many histograms: a bucket per power of two, and the overflow. */
#define HISTOGRAM_OCTAVES (HISTOGRAM_OVERFLOW / HISTOGRAM_STEPS + 1)

SHARED_INLINE __u64 histogram_octave(__u64 ns)
{
	return histogram_index(ns) / HISTOGRAM_STEPS;
}

SHARED_INLINE __u64 histogram_octave_bound(unsigned int octave)
{
	return (__u64)HISTOGRAM_STEPS << octave;
}

/* Not atomic: a histogram must have one writer at a time. */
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
