#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From here on SIGINT, SIGTERM and SIGHUP ask for the end of the run, and SIGPIPE is an error. */
void signals_install(void);
bool signals_want_end(void);
/* Optional. Called in the handler of a second signal, which ends the process at once. */
extern void (*signals_before_forced_end)(void);
/* Sleeps until a descriptor is readable, a signal has come since the last wait, or time is up. */
void signals_wait(struct pollfd *fds, size_t count, uint64_t timeout_ns);
