/* Names the values of sym() and cgroup_path(), which takes the traced host. */
#pragma once

#include "lib/stacks/service.h"
#include "probesample/expr/display.h"

/* As of the sample's process and time. NULL if it has no name. The caller frees it. */
char *value_name_on_host(struct stack_service *service, enum display display, uint64_t value,
			 const struct perf_sample_id *origin);
