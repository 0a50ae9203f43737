/* A backend is one way to hook the entry and exit of the epoll system calls. */
#pragma once

#include <bpf/libbpf.h>

struct epollcount_bpf;

/*
 * How many runs of our programs the kernel has skipped: cumulative, and for all tasks on the host.
 */
struct skipped_runs {
	uint64_t entries, exits;
	/* Exits and renames of tasks. */
	uint64_t task_events;
};

/* Callbacks return 0, or a negative errno with the error set. */
struct backend {
	/* For --backend and the report. */
	const char *name;
	/* Optional. Fails if the backend would miss calls on this host. --backend bypasses it. */
	int (*check_exact)(void);
	/*
	 * Selects the backend's programs for loading. Their names must start with enter_ or leave_.
	 */
	int (*configure)(struct epollcount_bpf *skel);
	/* Optional. Attaches what the skeleton cannot. */
	int (*attach)(struct epollcount_bpf *skel);
	/* Optional. Called before each report; fails if the hooks have been switched off. */
	int (*check_enabled)(void);
	/* Optional. Adds the skips that the kernel does not count on the programs themselves. */
	void (*add_skipped)(const struct epollcount_bpf *skel, struct skipped_runs *skipped);
	/*
	 * The entry program also handles task exits and renames, so a skipped entry may be either.
	 */
	bool counts_task_events_as_entries;
};

/* NULL past the last. */
const struct backend *backend_at(size_t index);
const char *backend_name_at(size_t index);

/* Selects this backend's programs for loading, and deselects those of the other backends. */
int backend_configure(const struct backend *backend, struct epollcount_bpf *skel);
/* For `configure`: selects an entry program and, except with --count-only, an exit program. */
void backend_load_pair(const struct epollcount_bpf *skel, struct bpf_program *entry,
		       struct bpf_program *exit);
struct skipped_runs backend_skipped(const struct backend *backend,
				    const struct epollcount_bpf *skel);
