/* Iterates over the watched threads that currently exist. */
#pragma once

#include <stdint.h>

#include "lib/run/target.h"

typedef void thread_visitor(void *context, uint32_t pid, uint32_t tid);

/* Visits the threads that -p, -t, -c and --comm select. */
void for_each_watched_thread(const struct target *target, thread_visitor *visit, void *context);
/* Whether -c and --comm select any thread of the process. */
bool process_is_watched(const struct target *target, uint32_t pid);
