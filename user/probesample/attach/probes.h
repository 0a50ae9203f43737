/* The set of probes that a run has attached, of any kind. */
#pragma once

#include "probesample/attach/perf_probe.h"
#include "probesample/attach/programs.h"

struct attached {
	int fd;
	enum stage stage;
	const struct program *program;
	/* A link can have many hooks. `hook` is then the first. */
	bool is_link;
	struct hook hook;
	/* The one process that a uprobe is for, or 0. */
	uint32_t pid;
};

struct probes {
	const struct probe_kind *kind;
	struct sites *sites;
	struct programs *programs;
	struct run *run;
	struct probesample_bpf *skel;
	/* Programs get their site's index from a BPF cookie, so sites can share a program. */
	bool has_cookies;
	VECTOR(struct attached) attached;
	/* The kind has detached by itself, as its `poll` has found. */
	bool has_detached;
	/* For the progress line: how many of this stage's hooks have been tried, and how many it
	 * has. */
	size_t tried, to_try;
	/* No watched process has been seen to map the file of -x. */
	bool is_file_unmapped;
	/* One has mapped Python's greenlet module, whose coroutines share stack addresses. */
	bool has_greenlets;
	/* Watched processes that may have made calls before they had their probes. */
	__u64 late_processes;
	/* How often a probed module was loaded again, and the misses of the probes closed then. */
	__u64 module_reloads, closed_misses;
	/* Told of each hook of --calls that the kernel refuses. */
	void (*take_refusal)(void *context, enum stage stage, const struct hook *hook);
	void *refusal_context;
	/* The probe kind's private state, or NULL. */
	void *kind_state;
};

/* The value of --attach, or NULL. */
extern const char *probes_attach_way;

/* Marks the sites that the kernel refuses as skipped, and fails only if none is left. */
int probes_attach(struct probes *probes, const struct plan *plan);
/* Attaches the stage's programs that are not attached yet. */
int probes_attach_new(struct probes *probes, enum stage stage);
/* During the run: attaches the exits that each site has beyond its `known` ones. */
int probes_attach_exits(struct probes *probes, const struct plan *plan, const size_t *known);
/*
 * Detaches some hooks of --calls for good. Returns true if others have come off with them, having
 * shared a link: probes_attach_new() attaches those again.
 */
bool probes_drop_hooks(struct probes *probes,
		       bool (*is_dropped)(const void *context, const struct hook *hook),
		       const void *context);
/* How many hits the kernel reports as missed. Valid only while the probes are attached. */
uint64_t probes_missed(const struct probes *probes);
/* The same for the hooks of --calls. */
uint64_t probes_missed_in_callees(const struct probes *probes);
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
/* Returns a link's descriptor, or a negative errno. */
typedef int link_maker(const void *context, const struct program *program, const struct hook *hooks,
		       size_t count);
/* Attaches the hooks through as few links as the kernel takes. */
int probes_link(struct probes *probes, const struct program *program, const struct hook *hooks,
		size_t count, link_maker *make, const void *context);
/* Whether --attach allows "session" or "multi". */
bool probes_may_attach_by(const char *way);
/* The semaphore of the hook's site, or 0. */
uint64_t probes_semaphore(const struct probes *probes, const struct program *program,
			  const struct hook *hook);
void probes_show_progress(struct probes *probes, size_t hooks_done);
/* For a hook that is in no link. */
void probes_close_hook(struct probes *probes, const struct program *program,
		       const struct hook *hook);
void probes_close_all(struct probes *probes);
