// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * preemptlat's BPF object, with all engines; tracer.c loads one's programs by their name prefix.
 * These hooks run in any context, so they touch only preallocated arrays, and each CPU mostly
 * writes only its own entry.
 */
#include "preemptlat/canary.bpf.h"
#include "preemptlat/handlers.bpf.h"
#include "preemptlat/passive.bpf.h"
#include "preemptlat/trace.bpf.h"
#include "preemptlat/victims.bpf.h"

/* No tracepoint fires on a CPU that is offline, so its open sections never get their end. */
SEC("raw_tp/cpuhp_exit")
int BPF_PROG(forget_on_hotplug, __u32 hotplugged)
{
	__u32 cpu = hotplugged;
	struct cpu_state *state = bpf_map_lookup_elem(&cpus, &cpu);

	if (state && cpu != bpf_get_smp_processor_id()) {
		state->open[KIND_PREEMPT].start_ns = 0;
		state->open[KIND_IRQ].start_ns = 0;
		state->canary.remote_wakeup_ns = 0;
	}
	return 0;
}
