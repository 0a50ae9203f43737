/* Recognises the programs that would behave differently under our ptrace, or beside a uprobe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum tracer_conflict {
	CONFLICT_NONE,
	/*
	 * It traces its own threads, as LeakSanitizer does, or looks whether it is being debugged.
	 */
	CONFLICT_MINDS_TRACER,
	/* It may attach to any process, which fails if that has a tracer. */
	CONFLICT_TRACES_OTHERS,
};

/*
 * Whether a debugger that sets breakpoints is attached. It would take a uprobe's for the program's
 * own code, and write that back when it leaves, by which time nobody may be there to take the trap.
 */
bool is_being_debugged(uint32_t tid);
/* For a process that has just called exec. It goes by the program's symbols and strings. */
enum tracer_conflict tracer_conflict_of(pid_t pid);
