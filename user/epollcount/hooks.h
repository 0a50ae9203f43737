/* Chooses and attaches the programs of each backend, and counts how often the kernel skips them. */
#pragma once

#include <stdint.h>

struct epollcount_bpf;

int hooks_use_fentry(struct epollcount_bpf *skel);
int hooks_use_fprobe(struct epollcount_bpf *skel);
/* After loading. The other backends' programs attach by themselves. */
int hooks_attach_fprobe(struct epollcount_bpf *skel);
void hooks_use_tracepoints(struct epollcount_bpf *skel);

/* These only grow, and include the tasks that are not watched. */
struct skipped_runs {
	uint64_t entries, exits;
	/* Exits and renames of tasks. On the fprobe backend, these are among the entries. */
	uint64_t task_events;
};

struct skipped_runs hooks_skipped(const struct epollcount_bpf *skel);
