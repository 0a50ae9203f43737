/* From the facts of a case to its cause. docs/preemptlat.md gives the rules in words. */
#pragma once

#include "preemptlat/stall.h"

/* `innermost` is the first frame of the stack at the end, or NULL. */
enum cause cause_of(const struct stall_record *record, const struct frame *innermost,
		    const struct judge *judge);
/* "task", "softirq" or "hardirq"; NULL if unknown, as it is to the canary. */
const char *context_of(const struct stall_record *record, const struct judge *judge);
uint64_t idle_exit_limit_of_host(void);
