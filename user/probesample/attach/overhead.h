/* --max-overhead: estimates the share of each CPU that the probes take. */
#pragma once

#include "probesample.h"
#include "probesample/attach/kind.h"

struct overhead {
	double ns_per_firing;
	__u64 fired[FIRED_COUNTERS], since_ns;
};

/* Times a probe of the same kind, with its template, on a function that only the tool calls. */
int overhead_calibrate(struct overhead *overhead, const struct probes *probes);
/* The busiest CPU's share since the previous estimate; 0 if that was under 200 ms ago. */
double overhead_share(struct overhead *overhead, const volatile __u64 *fired, __u64 now);
/* Once calibrated: the two traps of a hooked call, without the work of their programs. */
uint64_t overhead_of_call(const struct overhead *overhead, const struct probes *probes);
