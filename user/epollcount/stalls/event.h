/* --events: one line for each stall. */
#pragma once

#include "epollcount/stalls/stall.h"

/* The caller frees it. */
struct report *stall_event(const struct stall *stall);
