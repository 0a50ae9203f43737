/* The cause and the context of a latency event. docs/reference/preemptlat.md has the rules. */
#pragma once

#include "preemptlat/latency_event.h"

/* `end` is the stack taken at the event's end. */
enum cause cause_of(const struct latency_record *record, const struct stack *end,
		    const struct classifier *classifier);
/* Whether the record is of a whole section, rather than of a late timer or task switch. */
bool record_is_section(const struct latency_record *record, const struct classifier *classifier);
/* "task", "softirq" or "hardirq"; NULL if unknown, as always without the trace engine. */
const char *context_of(const struct latency_record *record, const struct classifier *classifier);
/* Twice the exit latency of the deepest idle state, and at least 500 us. */
uint64_t idle_exit_limit_of_host(void);
