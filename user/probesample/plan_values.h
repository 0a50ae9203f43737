/* Decides which values a plan has: those that the options name, or else a default. */
#pragma once

#include "probesample/plan.h"

/* Fills in `plan->values`, parsed but not yet bound. */
int plan_choose_values(struct plan *plan, const struct plan_request *request);
