#pragma once

#include "output/metrics.h"
#include "probesample/plan.h"

/* Refuses what would make a label of a pid. Several runs on one host differ by their file's name.
 */
int probesample_prepare_metrics(struct metrics *metrics, const struct plan *plan, const char *path);
void probesample_add_metrics(struct metrics *metrics, const struct report *report);
