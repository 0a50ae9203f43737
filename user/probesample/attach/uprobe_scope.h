/*
 * Decides which processes get a run's uprobes. A uprobe is for one process or for all, and every
 * process that has its breakpoint takes the trap. So if the run has a target, each watched process
 * gets probes of its own: at the start, or when BPF tells of it (processes.bpf.h). A command's
 * processes wait for theirs (holder.h). Any other may be late, and is then counted.
 *
 * With --patch-all the probes are for all, and BPF drops the hits that are not wanted, except for:
 * - A uretprobe, with its entry, on a kernel without uprobe sessions. There handler_chain()
 *   replaces the return address in every process that has the breakpoint.
 * - The hooks of --calls, which are many, and reach into libraries that every process uses.
 */
#pragma once

#include "probesample/attach/file_users.h"
#include "probesample/attach/holder.h"
#include "probesample/attach/process_probes.h"

struct uprobe_scope {
	struct probes *probes;
	struct process_probes processes;
	struct holder holder;
	struct file_users users;
	/* NULL if no probe is attached per process. */
	struct ring_buffer *events;
	__u64 unannounced, cgroup_id;
	uint64_t swept_at, checks_copies_at, copy_check_pause;
};

/* Call before the BPF object is loaded. */
void uprobe_scope_configure(struct uprobe_scope *scope, struct probes *probes,
			    const struct overwrite_guard *guard);
int uprobe_scope_open(struct uprobe_scope *scope);
int uprobe_scope_attach(struct uprobe_scope *scope, struct program *program);
/* Gives the new watched processes their probes, and takes them from those that have left. */
void uprobe_scope_poll(struct uprobe_scope *scope);
/* Detaches the probes that are per process. */
void uprobe_scope_close(struct uprobe_scope *scope);
