/* The note of a report with no loop in it: what the watched processes do instead. */
#pragma once

#include "epollcount/inspect/task_state.h"
#include "lib/run/target.h"

struct no_waits {
	/* A system call that serves an event loop, such as "poll", and who waits in it; or NULL. */
	const char *wait;
	uint32_t pid;
	/* An unwatched descendant that has an epoll instance, or 0. */
	uint32_t child;
	/* The search is repeated less and less often. */
	uint64_t next_at, pause_ns;
};

/* Call at every poll while there is no loop. `command_pid` is COMMAND's process, or 0. */
void no_waits_look(struct no_waits *no_waits, struct inspector *inspector,
		   const struct target *target, uint32_t command_pid);
void no_waits_note(const struct no_waits *no_waits);
