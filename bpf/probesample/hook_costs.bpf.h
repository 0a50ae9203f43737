/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* --calls: counts how often each hook fires, and how long the tasks that fire them run. */
#pragma once

#include "probesample/counts.bpf.h"

/* A task's time is read at one firing in so many. */
#define FIRINGS_PER_READING 16

/* By HOOK_COUNTER_OF_FUNCTION() or HOOK_COUNTER_OF_PLACE(). User space sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} hook_firings SEC(".maps");

/* From a thread's id to its time on a CPU, as last read. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} hooked_threads SEC(".maps");

__u64 hooked_threads_ns;

static __noinline int count_hook(__u32 counter)
{
	__u64 *firings = bpf_map_lookup_elem(&hook_firings, &counter), *before, ns;
	__u32 thread = (__u32)bpf_get_current_pid_tgid();

	/* A count that is lost to a race matters less than a locked instruction would cost. */
	if (!firings || ++*firings % FIRINGS_PER_READING)
		return 0;
	ns = BPF_CORE_READ(current_task(), se.sum_exec_runtime);
	before = bpf_map_lookup_elem(&hooked_threads, &thread);
	if (!before)
		return (int)bpf_map_update_elem(&hooked_threads, &thread, &ns, BPF_ANY);
	if (ns > *before)
		__sync_fetch_and_add(&hooked_threads_ns, ns - *before);
	*before = ns;
	return 0;
}
