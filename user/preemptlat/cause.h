/* From the facts of a case to its cause. docs/preemptlat.md gives the rules in words. */
#pragma once

#include "preemptlat/latency_event.h"

/* `innermost` is the first frame of the stack at the end, or NULL. */
enum cause cause_of(const struct latency_record *record, const struct frame *innermost,
		    const struct classifier *classifier);
/* An engine's `remaining_cause`, if it times wake-ups: kernel code, idle exit, or the hypervisor.
 */
enum cause cause_of_late_wakeup(const struct latency_record *record, const struct frame *innermost,
				const struct classifier *classifier);
/* "task", "softirq" or "hardirq"; NULL if unknown, as it is to the canary. */
const char *context_of(const struct latency_record *record, const struct classifier *classifier);
uint64_t idle_exit_limit_of_host(void);
