#pragma once

#include "epollcount/ledger.h"
#include "output/report.h"

/* Adds `calls` and `processes`, busiest first. */
void summary_report(struct report *report, const struct ledger *ledger, __u64 calls_without_row);
