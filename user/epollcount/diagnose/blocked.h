/* `blocked`: a loop in which no thread waits for longer than --blocked. */
#pragma once

#include "epollcount/diagnose/loop.h"

/* Call several times per --blocked. Samples an ongoing stall, and reports those that ended. */
void stall_check(struct loop *loop, uint64_t now);
/* Call just before a report. Adds a stall that is still going on, and sets the stall count. */
void stall_conclude(struct loop *loop, uint64_t now);
void stall_forget(struct stall_samples *samples);
