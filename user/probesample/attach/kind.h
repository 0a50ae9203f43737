/* The interface of a probe kind (kprobe, uprobe): how to find sites and attach programs. */
#pragma once

#include "probesample/attach/probes.h"

/* Callbacks that return int give 0, or a negative errno with the error set. */
struct probe_kind {
	/* In the plural, as --check lists it. */
	const char *name;
	/* Whether the user asks for this kind. `request->function` may be NULL. */
	bool (*accepts)(const struct site_request *request);
	const struct site_source *source;
	/* It probes kernel code: hits have a kernel stack, and pointers may be kernel pointers. */
	bool in_kernel;

	/* Fails, naming the remedy, if the kernel lacks this kind or has switched it off. */
	int (*check_enabled)(void);
	/* Like `check_enabled`, but also fails if privileges are missing. For --check. */
	int (*check_usable)(void);
	/* Optional. For --return: refuses, or warns of, code that a return probe would harm. */
	int (*check_returns)(const struct sites *sites);

	/* Optional. Appends the instructions that each of its programs must start with. */
	void (*add_prologue)(bpf_code *code);
	/* Loads and attaches each of `probes->programs`, and marks refused sites as skipped. */
	int (*attach)(struct probes *probes);
	/* Optional. Explains an errno from attaching a site, or returns NULL for the default. */
	const char *(*explain_refusal)(int err);
	/* Optional. Hits that the kernel did not deliver to the probe with this descriptor. */
	uint64_t (*count_missed)(int fd);
	/* Optional. Polled by the run loop: returns true once the kind has detached by itself. */
	bool (*poll)(struct probes *probes);
	/* Optional. Replaces probes_close_all(). Safe to call twice, or with nothing attached. */
	void (*detach)(struct probes *probes);

	/* For --max-overhead: a call to time, and a probe that it hits and little else does. */
	void (*calibration_call)(void);
	struct perf_probe (*calibration_probe)(void);
	/*
	 * Optional. Sets, for each site, whether the kernel's frame pointer walk adds the caller.
	 */
	void (*find_added_callers)(const struct sites *sites, bool *adds_caller);
};

/* NULL past the last. */
const struct probe_kind *probe_kind_at(size_t index);
const struct probe_kind *probe_kind_for(const struct site_request *request);
