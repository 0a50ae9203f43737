/* The findings that counters alone can make. */
#pragma once

#include "epollcount/loop.h"

/* For each of `symptoms` that is one, from the loop's window. */
void rates_report(const struct loop *loop, unsigned int symptoms, uint64_t length_ns);
