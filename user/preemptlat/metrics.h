#pragma once

#include "output/metrics.h"

void preemptlat_add_metrics(struct metrics *metrics, const struct report *report);
