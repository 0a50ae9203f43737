/* epollcount's Prometheus metrics. */
#pragma once

#include "epollcount/counters/totals.h"
#include "epollcount/diagnose/findings.h"
#include "lib/output/metrics.h"

/* One process's share of an interval. `comm` has COMM_SIZE bytes. */
void metrics_add_process(struct metrics *metrics, const char *comm, const struct totals *totals);
void metrics_add_findings(struct metrics *metrics, const struct findings *findings);
