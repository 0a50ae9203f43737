#pragma once

#include <stdint.h>

/*
 * Counts the threads that the map has down as waiting, and /proc shows elsewhere: exits that
 * were missed, with no later call to show it. For the end of a run, once entries have stopped.
 */
int waiters_count_gone(int threads_map, uint64_t *count);
