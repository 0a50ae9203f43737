/* Deltas of monotonic counters, such as those that the BPF programs keep. */
#pragma once

#include <linux/types.h>

/* Returns the counter's delta since `*reported`, and stores `now` there. */
static inline __u64 counter_delta(__u64 *reported, __u64 now)
{
	__u64 growth = now - *reported;

	*reported = now;
	return growth;
}
