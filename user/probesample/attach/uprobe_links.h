/* Attaches a program's uprobes, to one process or to all, by the best means that the kernel has. */
#pragma once

#include "probesample/attach/overwrite.h"

#define ALL_PROCESSES (-1)

/* Uprobe sessions (Linux 6.13), whose program decides at each call whether to probe its return. */
bool host_has_uprobe_sessions(void);
/* Whether many uprobes for this pid, or for ALL_PROCESSES, can be detached at once. */
bool host_has_uprobe_links(int pid);
/* Whether a link for one process spares another that shares its memory, as a vfork child does. */
bool host_links_go_by_process(void);
/* Loads the program for the means by which uprobes_attach() would attach it. */
int uprobes_load(struct probes *probes, struct program *program, int pid);
/* The files are reached through `guard`. */
int uprobes_attach(struct probes *probes, const struct overwrite_guard *guard,
		   struct program *program, int pid);
/* The same, by perf events. They fire in whoever has the memory of the thread `tid`. */
int uprobes_attach_events(struct probes *probes, const struct overwrite_guard *guard,
			  struct program *program, int tid);
