/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#pragma once

#include "filter.h"
#include "target.h"

#define SAMPLE_MAX_THREADS 32768

struct site_counts {
	__u64 hits, matched, unknown;
	/* Matches that were due to become samples, and those of them that found no room. */
	__u64 kept, dropped;
	/* Matches of threads that did not fit in the per-thread count. */
	__u64 uncounted;
	/* To a cache line, which no other CPU then shares. */
	__u64 padding[2];
};
ASSERT_SIZE(struct site_counts, 64);

/* What the program adds to perf's own sample. */
struct probe_hit {
	__u64 arguments[FILTER_ARGUMENTS];
	char comm[COMM_SIZE];
	__u32 site;
	__u32 padding;
};
ASSERT_SIZE(struct probe_hit, 72);
