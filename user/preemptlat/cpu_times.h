/* What each CPU's time went on: evidence for a verdict, and the passive engine's coverage. */
#pragma once

#include "lib/base/cpus.h"
#include "lib/base/vector.h"
#include "preemptlat.h"

struct cpu_time {
	/* From /proc/stat, in steps of 10 ms. */
	__u64 idle_ns, steal_ns;
	/* As in struct passive_state. */
	__u64 ticking_ns, contended_ns;
};

struct cpu_times {
	size_t cpu_count;
	/* By CPU: the last interval's, the whole run's, and the counters as last read. */
	struct cpu_time *interval, *whole_run, *seen;
};

void cpu_times_init(struct cpu_times *times, size_t cpu_count,
		    const volatile struct cpu_state *cpus);
void cpu_times_update(struct cpu_times *times, const volatile struct cpu_state *cpus);
void cpu_times_free(struct cpu_times *times);
