/*
 * Finds the fds that a loop serves with no system call on them: through io_uring, or a duplicate.
 */
#pragma once

#include "epollcount/diagnose/capture.h"

/*
 * Watches the loop for a few turns. Returns a table, which the caller clears, with the file address
 * of each socket or pipe that is being read from, and of each TCP socket that is being written to.
 * `events` is how many the loop must receive to have had a turn at each fd. Sets `*is_complete` to
 * whether it did.
 */
struct table unseen_io_find(const struct loop *loop, uint64_t events, bool *is_complete);
/* Whether unseen_io_find() can see the fd being served for those events. */
bool unseen_io_covers(const struct descriptor *descriptor, uint64_t events);
