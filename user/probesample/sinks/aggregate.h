/* What the two sinks for --count-by, --sum and --hist have in common. */
#pragma once

#include "probesample/sinks/tally.h"

int aggregate_check_options(struct run *run, struct plan_request *request);
int aggregate_prepare(struct sampler *sampler);
