/* The set of probes that a run has attached, of either kind. */
#pragma once

#include "probesample/attach/perf_probe.h"
#include "probesample/attach/programs.h"

struct probes {
	const struct probe_kind *kind;
	struct sites *sites;
	struct programs *programs;
	const struct target_options *target;
	/* Programs get their site's index from a BPF cookie, so sites can share a program. */
	bool has_cookies;
	VECTOR(int) fds;
	/* How many sites have been tried, for the progress line. */
	size_t tried;
	/* The probe kind's private state, or NULL. */
	void *kind_state;
};

/* Marks the sites that the kernel refuses as skipped, and fails only if none is left. */
int probes_attach(struct probes *probes);
/* How many hits the kernel reports as missed. Valid only while the probes are attached. */
uint64_t probes_missed(const struct probes *probes);
void probes_detach(struct probes *probes);

/* For a kind's `attach`: probes one site in each of `pids`, or system-wide if that is empty. */
int probes_attach_site(struct probes *probes, const struct program *program, uint64_t index,
		       struct perf_probe probe, const id_list *pids);
void probes_close_all(struct probes *probes);
