/* A kind of probe: where its sites come from, and how a program gets attached to them. */
#pragma once

#include "probesample/attach/probes.h"

/* Callbacks that return int give 0, or a negative errno with the error set. */
struct probe_kind {
	/* In the plural, as --check lists it. */
	const char *name;
	/* Whether the user asks for this kind. `request->function` may be NULL. */
	bool (*accepts)(const struct site_request *request);
	const struct site_source *source;
	/* Its hits are in kernel code: they have a kernel stack, and may be given kernel pointers.
	 */
	bool in_kernel;

	/* Fails, naming the remedy, if the kernel lacks this kind or has switched it off. */
	int (*check_enabled)(void);
	/* The same, and also if we lack the privileges. For --check. */
	int (*check_usable)(void);
	/* Optional. For --return: refuses, or warns of, code that a return probe would harm. */
	int (*check_returns)(const struct sites *sites);

	/* Optional. Appends the instructions that each of its programs must start with. */
	void (*add_prologue)(bpf_code *code);
	/* Loads and attaches each of `probes->programs`, and marks refused sites as skipped. */
	int (*attach)(struct probes *probes);
	/* Optional. Why the kernel gave this errno for a site; NULL for the usual words. */
	const char *(*explain_refusal)(int err);
	/* Optional. Hits that the kernel did not deliver to the probe with this descriptor. */
	uint64_t (*count_missed)(int fd);
	/* Optional. At every poll: returns true once it has had to take the probes off. */
	bool (*poll)(struct probes *probes);
	/* Optional, in place of probes_close_all(). It may be called again, or with nothing
	 * attached. */
	void (*detach)(struct probes *probes);

	/* For --max-overhead: a function that only we call, and a probe that such calls hit. */
	void (*calibration_call)(void);
	struct perf_probe (*calibration_probe)(void);
	/* Optional. Sets, for each site, whether the kernel's frame pointer walk adds the caller.
	 */
	void (*find_added_callers)(const struct sites *sites, bool *adds_caller);
};

/* NULL past the last. */
const struct probe_kind *probe_kind_at(size_t index);
const struct probe_kind *probe_kind_for(const struct site_request *request);
