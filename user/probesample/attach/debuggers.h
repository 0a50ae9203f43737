/* Recognises the programs that would behave differently under our ptrace. */
#pragma once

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

/* For a process that has just called exec. It goes by the program's symbols and strings. */
enum tracer_conflict tracer_conflict_of(pid_t pid);
