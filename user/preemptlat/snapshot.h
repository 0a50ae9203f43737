/* What the CPUs measured in one interval. */
#pragma once

#include <stddef.h>

#include "preemptlat.h"

struct cpu_interval {
	struct histogram histogram;
	/* NULL unless --linear. */
	struct linear_histogram *linear;
};

struct snapshot {
	size_t cpu_count;
	/* By CPU, then kind. */
	struct cpu_interval *cpus;
	__u64 over_threshold, dropped, unmeasured;
	/* The kernel's counters as last read: by CPU, then slot, then kind. */
	struct measurements *seen;
	struct linear_histogram *seen_linear;
};

void snapshot_init(struct snapshot *snapshot, size_t cpu_count, bool with_linear);
void snapshot_reset(struct snapshot *snapshot);
/* Adds a slot's deltas, and clears its maxima. BPF must no longer be writing that slot. */
void snapshot_add_slot(struct snapshot *snapshot, volatile struct cpu_state *cpus,
		       const volatile struct linear_histogram *linear, unsigned int slot);
void snapshot_free(struct snapshot *snapshot);

static inline struct cpu_interval *snapshot_of(const struct snapshot *snapshot, size_t cpu,
					       enum latency_kind kind)
{
	return &snapshot->cpus[cpu * KINDS + kind];
}
