/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The types and constants that probesample's BPF programs share with user space. */
#pragma once

#include <probekit/filter.h>

#include "map_access.h"
#include "target.h"

#define SAMPLE_MAX_THREADS 32768
#define SAMPLE_MAX_OPEN_CALLS 16384
#define SAMPLE_MAX_KEYS 10240
/* The `fired` array: a counter per CPU, a cache line apart. Higher CPU numbers wrap around. */
#define FIRED_COUNTERS 256
#define FIRED_STRIDE 8

ASSERT_SIZE(struct probesample_hit, 296);

enum record_type {
	/* A struct probesample_hit, cut after the values that are recorded. */
	RECORD_HIT,
};

/*
 * The start of every record that BPF sends to user space. struct probesample_hit is public ABI and
 * cannot grow, so the record's type is stored in its `reserved` field.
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
 * The BPF programs are templates. User space replaces each load of one of these numbers into r0
 * with a call: to the code generated for a site, or to the filter of --bpf.
 */
#define PLACEHOLDER_SITE_CODE 0x5173c0de
#define PLACEHOLDER_USER_FILTER 0x05e2f117

/* The result of -f, as the generated site code returns it. */
enum verdict {
	VERDICT_NO,
	VERDICT_YES,
	VERDICT_UNKNOWN,
};

struct sample_settings {
	__u64 every;
	/* --max-rate's token bucket, in time: the cost of one sample, and the burst allowed. */
	__u64 rate_cost_ns, rate_burst_ns;
	__u32 site_count;
	/* The site counters are sharded by CPU. The number of shards is a power of two. */
	__u32 shard_mask;
	/* Our own hits are ignored, or a probe on write() would sample the writing of samples. */
	__u32 recorder_pid;
	/* How many leading bytes of a struct probesample_hit are sent as the sample. */
	__u32 sample_size;
	__u8 is_random, reads_task_fields, has_user_filter, counts_firings;
	/* An enum sink_id. */
	__u8 sink;
	__u8 padding[3];
};
ASSERT_SIZE(struct sample_settings, 48);

struct site_counts {
	__u64 hits, matched, unknown;
	/* Matches that --every and --max-rate kept, and how many of those found the ring full. */
	__u64 kept, dropped;
	/* Matches for which the `thread_matches` or `aggregates` map had no room. */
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
	/* The sum, modulo 2^64, of the values whose top bit is clear. */
	__u64 sum;
	/* Indexed by the value's sign bit, then by the bit length of its absolute value. */
	__u64 buckets[2][65];
};
ASSERT_SIZE(struct aggregate, 1064);
