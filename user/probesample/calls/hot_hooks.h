/*
 * Bounds what --calls costs, by dropping the hooks that fire most.
 *
 * The hooks spend a credit. It grows by a quarter of the CPU time of the tasks that fire them, that
 * of the hooks included, and by a hundredth of the time that passes. A firing is charged at the
 * cost of a bare probe, which can be half of its true cost. So in the long run the hooks take at
 * most half of those tasks' time. When the credit runs out, the costliest functions lose their
 * hooks.
 */
#pragma once

#include "probesample/calls/graph.h"

struct hot_hooks {
	struct call_graph *graph;
	struct probes *probes;
	double ns_per_firing, credit_ns;
	/* BPF's counters, or NULL with --keep-hot; and their values when the window began. */
	const volatile __u64 *firings;
	__u64 *firings_before;
	/* The window is the time since the credit was last full, or hooks were last dropped. */
	struct hook_totals {
		double hooks_ns;
		uint64_t threads_ns, clock_ns;
	} window_start, last_poll;
};

/* Call before the BPF object is loaded. */
void hot_hooks_configure(struct probes *probes);
int hot_hooks_open(struct hot_hooks *hot, struct call_graph *graph, struct probes *probes,
		   double ns_per_firing);
/* Returns whether hooks were dropped. Others may then need attaching again. */
bool hot_hooks_poll(struct hot_hooks *hot);
void hot_hooks_close(struct hot_hooks *hot);
