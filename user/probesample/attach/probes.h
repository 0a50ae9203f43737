/* The probes of a run, of whichever kind. */
#pragma once

#include "probesample/attach/perf_probe.h"
#include "probesample/attach/programs.h"

struct probes {
	const struct probe_kind *kind;
	struct sites *sites;
	struct programs *programs;
	const struct target_options *target;
	/* Programs learn their site from a BPF cookie, so that sites can share one. */
	bool has_cookies;
	VECTOR(int) fds;
	/* How many sites have been tried, for the progress line. */
	size_t tried;
	/* The kind's own, or NULL. */
	void *kind_state;
};

/* Marks the sites that the kernel refuses as skipped, and fails only if none is left. */
int probes_attach(struct probes *probes);
/* Hits that the kernel says it did not deliver, while the probes are attached. */
uint64_t probes_missed(const struct probes *probes);
void probes_detach(struct probes *probes);

/* For a kind's `attach`: places the probe in each of `pids`, or if there are none, everywhere. */
int probes_attach_site(struct probes *probes, const struct program *program, uint64_t index,
		       struct perf_probe probe, const id_list *pids);
void probes_close_all(struct probes *probes);
