#pragma once

#include "output/metrics.h"

void epollcount_add_metrics(struct metrics *metrics, const struct report *report);
