/* `blocked`: loops that stay away from their wait. */
#pragma once

#include "epollcount/diagnose/loop.h"

/* Several times per --blocked: glances at a thread that is long away, and reports ended stalls. */
void stall_check(struct loop *loop, uint64_t now);
/* Just before a report: adds a stall that is still going on, and the count of all. */
void stall_conclude(struct loop *loop, uint64_t now);
void stall_forget(struct stall_samples *samples);
