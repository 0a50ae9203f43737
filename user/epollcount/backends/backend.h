/* A backend is one way to hook the entry and exit of the epoll system calls. */
#pragma once

#include <bpf/libbpf.h>

struct epollcount_bpf;

/* How often the kernel skipped our programs. These only grow, and include unwatched tasks. */
struct skipped_runs {
	uint64_t entries, exits;
	/* Exits and renames of tasks. */
	uint64_t task_events;
};

/* Callbacks return 0, or a negative errno with the error set. */
struct backend {
	/* For --backend and the report. */
	const char *name;
	/* Optional. Fails if it would miss calls on this host. --backend overrules that. */
	int (*check_exact)(void);
	/* Has its BPF programs loaded. Their names start with enter_ and leave_. */
	int (*configure)(struct epollcount_bpf *skel);
	/* Optional. Attaches what the skeleton cannot. */
	int (*attach)(struct epollcount_bpf *skel);
	/* Optional. Before each report: fails if its hooks have been switched off. */
	int (*check_enabled)(void);
	/* Optional. Adds the skips that the kernel does not count on the programs themselves. */
	void (*add_skipped)(const struct epollcount_bpf *skel, struct skipped_runs *skipped);
	/* Its entry program also handles the exits and renames of tasks. */
	bool counts_task_events_as_entries;
};

/* NULL past the last. */
const struct backend *backend_at(size_t index);
const char *backend_name_at(size_t index);

/* Loads this backend's programs, and no other's. */
int backend_configure(const struct backend *backend, struct epollcount_bpf *skel);
/* For `configure`. The exit is left out if only calls are counted. */
void backend_load_pair(const struct epollcount_bpf *skel, struct bpf_program *entry,
		       struct bpf_program *exit);
struct skipped_runs backend_skipped(const struct backend *backend,
				    const struct epollcount_bpf *skel);
