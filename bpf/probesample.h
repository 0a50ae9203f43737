/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#pragma once

#include <probekit/filter.h>

#include "map_access.h"
#include "target.h"

#define SAMPLE_MAX_THREADS 32768
#define SAMPLE_MAX_OPEN_CALLS 16384
#define SAMPLE_MAX_KEYS 10240
/* CPUs beyond these share a counter of fired probes. Each has a cache line. */
#define FIRED_COUNTERS 256
#define FIRED_STRIDE 8

ASSERT_SIZE(struct probesample_hit, 296);

enum record_type {
	/* A struct probesample_hit, cut after the values that are recorded. */
	RECORD_HIT,
};

/*
 * How every record that BPF sends to user space starts. A hit's layout is public, and has no room
 * for more, so the type lies in its `reserved`.
 */
struct record_header {
	__u32 unknown, site, pid, tid, cpu;
	__u32 type;
};
_Static_assert(__builtin_offsetof(struct record_header, type) ==
		       __builtin_offsetof(struct probesample_hit, reserved),
	       "a hit must start like any record");

/* Where the hits that match go. */
enum sink_id {
	SINK_RECORDING,
	SINK_AGGREGATE,
};

/*
 * The programs are templates. Where one loads such a number into r0, user space puts a call: to
 * the code that it has generated for a site, and to the user's own filter.
 */
#define PLACEHOLDER_SITE_CODE 0x5173c0de
#define PLACEHOLDER_USER_FILTER 0x05e2f117

/* What site code returns. */
enum verdict {
	VERDICT_NO,
	VERDICT_YES,
	VERDICT_UNKNOWN,
};

struct sample_settings {
	__u64 every;
	/* --max-rate: the time that a sample uses up, and how far ahead that may run. */
	__u64 rate_cost_ns, rate_burst_ns;
	__u32 site_count;
	/* Counters are spread over a power of two of shards, by CPU. */
	__u32 shard_mask;
	/* A probe on write() would otherwise feed on the writing of its own samples. */
	__u32 recorder_pid;
	/* How much of a hit is a sample. */
	__u32 sample_size;
	__u8 is_random, needs_task, has_user_filter, counts_firings;
	/* An enum sink_id. */
	__u8 sink;
	__u8 padding[3];
};
ASSERT_SIZE(struct sample_settings, 48);

struct site_counts {
	__u64 hits, matched, unknown;
	/* Matches that were due to become samples, and those of them that found no room. */
	__u64 kept, dropped;
	/* Matches that did not fit in the per-thread count, or among the aggregate's keys. */
	__u64 uncounted;
	__u64 rate_limited;
	/* --return: calls entered. `hits` counts their returns. */
	__u64 entered;
};
ASSERT_SIZE(struct site_counts, 64);

/* When aggregating, a hit's first value is for --hist and its second for --count-by. */
#define AGGREGATED_VALUE 0
#define AGGREGATED_KEY 1

struct aggregate {
	__u64 count, unknown;
	/* Of the values that do not look negative. It wraps. */
	__u64 sum;
	/* By the value's top bit, then by the number of bits of its magnitude. */
	__u64 buckets[2][65];
};
ASSERT_SIZE(struct aggregate, 1064);
