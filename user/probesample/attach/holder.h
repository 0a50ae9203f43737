/*
 * Holds each new process of a command, and each that has called exec, until it has its uprobes.
 *
 * A uprobe is for one process or for all. Only one that is defined in tracefs can be inherited:
 * perf_uprobe_init() would read the path again, from the forking process's memory, and fail the
 * fork. So the command is followed with ptrace, which stops a process before its first instruction.
 *
 * The tracer is a process of its own, the holder, since each signal of the command waits for it and
 * the recorder can be stopped or blocked. The holder writes a request to a pipe, and lets the
 * process go when the recorder has answered, or is not going to. However the holder ends, the
 * kernel lets all go on.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/run/run.h"
#include "probesample/attach/probes.h"

enum hold_reason {
	HELD_AT_FORK,
	HELD_AT_EXEC,
	/*
	 * A thread has run a copied breakpoint, and its process may have more: see copied_code.h.
	 */
	HELD_AT_COPY,
};

struct hold_request {
	uint32_t id;
	enum hold_reason reason;
};

enum holder_state {
	HOLDER_HOLDS,
	/* The recorder did not answer. Nothing is held until it is back. */
	HOLDER_GAVE_UP,
	HOLDER_ENDED,
};

/* A change to the code of a process. */
struct code_patch {
	uint32_t id, size;
	uint64_t address;
	uint8_t bytes[4];
};

/* In memory that the holder shares with the recorder. */
struct holder_status {
	_Atomic enum holder_state state;
	/* How many requests the recorder has answered. */
	_Atomic uint64_t answered;
	/* The holder clears `has_patch` once it has tried to make this one. */
	struct code_patch patch;
	_Atomic bool has_patch;
};

/* A zeroed one holds nothing. */
struct holder {
	pid_t pid;
	/* The end of the pipe that requests are read from, and an eventfd that wakes the holder. */
	int requests, answers;
	struct holder_status *status;
	/* What holder_take_requests() has read, and holder_answer() has yet to answer. */
	VECTOR(struct hold_request) taken;
	bool had_given_up;
};

/* Call before the command is released. If it cannot be traced, `pid` stays 0 and -v says why. */
void holder_start(struct holder *holder, const struct probes *probes);
void holder_take_requests(struct holder *holder);
/* Whether every process that the holder has traced since the last answer is still held. */
bool holder_holds(const struct holder *holder);
void holder_answer(struct holder *holder);
/*
 * Makes the patch, or has the holder do so: with CONFIG_PROC_MEM_FORCE_PTRACE (Linux 6.12), only a
 * tracer may write to code. `holder` may be NULL.
 */
void holder_patch(const struct holder *holder, const struct code_patch *patch);
void holder_stop(struct holder *holder);
