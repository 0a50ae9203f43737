/* --count-by and --hist: from the kernel's map to the report. */
#pragma once

#include "probesample/plan.h"
#include "run/maps.h"

/* Adds `counts`, `histogram`, or `counts` with a histogram each. */
int aggregate_report(struct report *report, const struct plan *plan,
		     const struct plan_request *request, const struct hash_map *map);
