/* Signal handling for the run loop: end the run cleanly, or at once on a second signal. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes SIGINT, SIGTERM and SIGHUP request the end of the run, and ignores SIGPIPE and SIGXFSZ. */
void signals_install(void);
bool signals_want_end(void);
/* Optional. Called in the handler of a second signal, which ends the process at once. */
extern void (*signals_before_forced_end)(void);
/* Sleeps until a descriptor is readable, a signal has come since the last wait, or time is up. */
void signals_wait(struct pollfd *fds, size_t count, uint64_t timeout_ns);
