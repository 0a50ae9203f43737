/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The run's settings, and each site's counters. */
#pragma once

#include "probesample.h"
#include "target.bpf.h"

const volatile struct sample_settings settings;

/*
 * Indexed by shard, then site. User space reads it through mmap: during a map system call,
 * trace_call_bpf() skips kprobe programs on that CPU.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct site_counts);
} sites SEC(".maps");

/* Atomic although spread by CPU, since a uprobe's program can be preempted. */
static __always_inline void count(__u64 *counter)
{
	__sync_fetch_and_add(counter, 1);
}

static __always_inline struct site_counts *counts_of(__u32 site)
{
	__u32 slot =
		(bpf_get_smp_processor_id() & settings.shard_mask) * settings.site_count + site;

	return bpf_map_lookup_elem(&sites, &slot);
}
