/* Names what the kernel was doing in a latency event, as its users would say it. */
#pragma once

#include "lib/stacks/stack.h"
#include "preemptlat.h"

/* The operation of preemptlat's own threads and timers. */
#define OWN_OPERATION "[preemptlat]"

/* Each returns a name that lasts, and that can be compared by its address. */
const char *operation_of_task(const struct task_info *task, const struct stack *stack);
const char *operation_of_softirq(unsigned int number);
/* `function` is the handler's name, or NULL; `handler_id` is as in struct handler_run. */
const char *operation_of_hardirq(const char *function, uint64_t handler_id);
