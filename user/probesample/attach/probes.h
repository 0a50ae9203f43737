/* The set of probes that a run has attached, of any kind. */
#pragma once

#include <pthread.h>

#include "probesample/attach/perf_probe.h"
#include "probesample/attach/programs.h"

struct attached {
	int fd;
	enum stage stage;
};

struct probes {
	const struct probe_kind *kind;
	struct sites *sites;
	struct programs *programs;
	struct run *run;
	struct probesample_bpf *skel;
	/* Programs get their site's index from a BPF cookie, so sites can share a program. */
	bool has_cookies;
	/* Guards the next two once the run has begun, when another thread can close the probes. */
	pthread_mutex_t lock;
	VECTOR(struct attached) attached;
	bool are_closed;
	/* The kind has detached by itself, as its `poll` has found. */
	bool has_detached;
	/* For the progress line: how many of this stage's hooks have been tried, and how many it
	 * has. */
	size_t tried, to_try;
	/* Watched processes that may have made calls before they had their probes. */
	__u64 late_processes;
	/* The probe kind's private state, or NULL. */
	void *kind_state;
};

/* Marks the sites that the kernel refuses as skipped, and fails only if none is left. */
int probes_attach(struct probes *probes, const struct plan *plan);
/* How many hits the kernel reports as missed. Valid only while the probes are attached. */
uint64_t probes_missed(const struct probes *probes);
void probes_detach(struct probes *probes);

/*
 * For a kind's `attach`: takes the result of attaching a hook, a descriptor or a negative errno. If
 * the kernel has refused that place, the site is skipped or falls back.
 */
int probes_add(struct probes *probes, const struct program *program, const struct hook *hook,
	       int result);
/* Attaches one hook through a perf event, and gives the result to probes_add(). */
int probes_attach_hook(struct probes *probes, const struct program *program,
		       const struct hook *hook, struct perf_probe probe);
void probes_show_progress(struct probes *probes, size_t hooks_done);
void probes_close_all(struct probes *probes);
