/* Deltas of counters that only grow, as all of BPF's do. */
#pragma once

#include <linux/types.h>

/* Returns how far a counter has grown since `*reported`, and moves that up to it. */
static inline __u64 counter_advance(__u64 *reported, __u64 now)
{
	__u64 growth = now - *reported;

	*reported = now;
	return growth;
}
