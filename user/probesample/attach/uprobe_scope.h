/*
 * Decides which processes get a run's uprobes. A uprobe is for one process or for all: an inherited
 * uprobe event makes fork() fail, since perf_uprobe_init() reads the path again, from the forking
 * process's memory. A probe for all is the only way to see a new process from its first call, so
 * that is the default, and BPF drops the hits that are not wanted. The exceptions are:
 * - -p and -t, which name their processes, unless --children adds more.
 * - A command that will stay one process.
 * - A uretprobe, with its entry, on a kernel without uprobe sessions. There handler_chain()
 * replaces the return address in every process that has the breakpoint, whoever asked for the
 * return.
 * - The hooks of --calls, which are many, and reach into libraries that every process uses.
 * In the last three cases, each new watched process gets its probes as soon as BPF has told
 * of it.
 */
#pragma once

#include "probesample/attach/overwrite.h"

struct uprobe_scope {
	struct probes *probes;
	const struct overwrite_guard *guard;
	/* Whether every program is attached per process, and whether those for uretprobes are. */
	bool is_per_process, has_uretprobes_per_process;
	bool has_callees_per_process;
	/* The pids that have their probes. */
	struct table processes;
	/* The latest of those past the limit, so that a fork and its exec count once. */
	struct table passed_over;
	size_t followed;
	/* NULL if new processes are not followed. */
	struct ring_buffer *new_processes;
	__u64 unannounced;
	int err;
};

/* Call before the BPF object is loaded. */
void uprobe_scope_configure(struct uprobe_scope *scope, struct probes *probes,
			    const struct overwrite_guard *guard);
int uprobe_scope_open(struct uprobe_scope *scope);
int uprobe_scope_attach(struct uprobe_scope *scope, struct program *program);
/* Gives the new watched processes their probes. */
int uprobe_scope_poll(struct uprobe_scope *scope);
void uprobe_scope_close(struct uprobe_scope *scope);
