/* The cause and the context of a latency event. docs/preemptlat.md gives the rules in words. */
#pragma once

#include "preemptlat/latency_event.h"

/* `innermost` is the first frame of the stack taken at the event's end, or NULL. */
enum cause cause_of(const struct latency_record *record, const struct frame *innermost,
		    const struct classifier *classifier);
/* The canary engine's `remaining_cause`: kernel code, idle exit, or hypervisor or firmware. */
enum cause cause_of_late_wakeup(const struct latency_record *record, const struct frame *innermost,
				const struct classifier *classifier);
/* "task", "softirq" or "hardirq"; NULL if unknown, as always with the canary engine. */
const char *context_of(const struct latency_record *record, const struct classifier *classifier);
/* Twice the exit latency of the deepest idle state, and at least 500 us. */
uint64_t idle_exit_limit_of_host(void);
