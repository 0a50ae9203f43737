/*
 * Closes probes' descriptors in threads. Each close waits for RCU grace periods, tens of
 * milliseconds in which the recorder would read no samples. The waits of links overlap. Those of
 * perf events do not: perf_uprobe_destroy() holds event_mutex meanwhile.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/vector.h"

/* Takes over the descriptors, and empties the list. */
void closer_add(id_list *fds, bool are_links);
/* How many descriptors have yet to be closed. */
size_t closer_backlog(void);
/* Waits until all are closed, and shows the progress. */
void closer_wait(void);
