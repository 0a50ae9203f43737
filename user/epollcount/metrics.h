/* Adds an interval's counts and findings to the Prometheus metrics. */
#pragma once

#include "epollcount/counters/totals.h"
#include "epollcount/diagnose/findings.h"
#include "epollcount/stalls/stall.h"
#include "lib/output/metrics.h"

/* Adds one process's totals for an interval. `comm` has COMM_SIZE bytes. */
void metrics_add_process(struct metrics *metrics, const char *comm, const struct totals *totals);
void metrics_add_stall(struct metrics *metrics, const struct stall *stall);
void metrics_add_findings(struct metrics *metrics, const struct findings *findings);
