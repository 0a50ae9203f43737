/* Computes an interval's deltas from the mmapped per-CPU counters, one slot at a time. */
#include "preemptlat/snapshot.h"

#include "lib/base/alloc.h"
#include "lib/base/counter.h"
#include "lib/output/histogram.h"

#include <stdlib.h>

void snapshot_init(struct snapshot *snapshot, size_t cpu_count, bool with_linear)
{
	*snapshot = (struct snapshot){
		.cpu_count = cpu_count,
		.cpus = xcalloc(cpu_count * KINDS, sizeof(*snapshot->cpus)),
		.seen = xcalloc(cpu_count * 2 * KINDS, sizeof(*snapshot->seen)),
	};
	if (!with_linear)
		return;
	snapshot->seen_linear = xcalloc(cpu_count * 2 * KINDS, sizeof(struct linear_histogram));
	for (size_t i = 0; i < cpu_count * KINDS; i++)
		snapshot->cpus[i].linear = xcalloc(1, sizeof(struct linear_histogram));
}

void snapshot_reset(struct snapshot *snapshot)
{
	snapshot->over_threshold = snapshot->dropped = snapshot->unmeasured = 0;
	for (size_t i = 0; i < snapshot->cpu_count * KINDS; i++) {
		snapshot->cpus[i].histogram = (struct histogram){ 0 };
		if (snapshot->cpus[i].linear)
			*snapshot->cpus[i].linear = (struct linear_histogram){ 0 };
	}
}

static void add_delta(struct snapshot *snapshot, struct cpu_interval *interval,
		      struct measurements *seen, volatile struct measurements *kernel)
{
	struct measurements now = *kernel;
	struct histogram delta;

	kernel->histogram.max_ns = 0;
	histogram_subtract(&delta, &now.histogram, &seen->histogram);
	histogram_merge(&interval->histogram, &delta);
	snapshot->over_threshold += now.over_threshold - seen->over_threshold;
	snapshot->dropped += now.dropped - seen->dropped;
	snapshot->unmeasured += now.unmeasured - seen->unmeasured;
	*seen = now;
}

void snapshot_add_slot(struct snapshot *snapshot, volatile struct cpu_state *cpus,
		       const volatile struct linear_histogram *linear, unsigned int slot)
{
	for (size_t cpu = 0; cpu < snapshot->cpu_count; cpu++) {
		for (enum latency_kind kind = 0; kind < KINDS; kind++) {
			struct cpu_interval *interval = snapshot_of(snapshot, cpu, kind);
			size_t at = (cpu * 2 + slot) * KINDS + kind;

			add_delta(snapshot, interval, &snapshot->seen[at],
				  &cpus[cpu].measured[slot][kind]);
			for (size_t i = 0; interval->linear && i <= LINEAR_BUCKETS; i++)
				interval->linear->counts[i] += counter_delta(
					&snapshot->seen_linear[at].counts[i], linear[at].counts[i]);
		}
	}
}

void snapshot_free(struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->cpu_count * KINDS; i++)
		free(snapshot->cpus[i].linear);
	free(snapshot->cpus);
	free(snapshot->seen);
	free(snapshot->seen_linear);
	*snapshot = (struct snapshot){ 0 };
}
