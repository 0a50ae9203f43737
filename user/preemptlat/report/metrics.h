/* preemptlat's Prometheus metrics. */
#pragma once

#include "preemptlat/report/summary.h"

void metrics_add_interval(struct metrics *metrics, const struct summary *summary,
			  const struct snapshot *snapshot);
