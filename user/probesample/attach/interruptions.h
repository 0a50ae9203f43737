/*
 * The kernel drops an ignored signal only if its task has no tracer: see sig_ignored(). So under
 * the holder one ends those system calls that are never restarted, such as epoll_wait(), with
 * EINTR.
 */
#pragma once

#include <sys/types.h>

/* For a thread that has stopped to take this signal: restarts such a call, if that is ignored. */
void interruption_undo(pid_t tid, int signal_number);
