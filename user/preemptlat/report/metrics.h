/* preemptlat's Prometheus metrics. */
#pragma once

#include "preemptlat/report/summary.h"

void metrics_add_interval(struct metrics *metrics, const struct setup *setup,
			  const struct snapshot *snapshot, const struct culprits *culprits);
