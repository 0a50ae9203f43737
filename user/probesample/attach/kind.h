/* The interface of a probe kind (tracepoint, kprobe, uprobe): how to find sites and attach
 * programs. */
#pragma once

#include "probesample/attach/probes.h"
#include "probesample/returns/user_returns.h"

/* Callbacks that return int give 0, or a negative errno with the error set. */
struct probe_kind {
	/* In the plural, as --check lists it. */
	const char *name;
	/* Whether the user asks for this kind. Tracepoints can also join a run of another kind. */
	bool (*accepts)(const struct site_request *request);
	const struct site_source *source;
	/* It probes kernel code: hits have a kernel stack, and pointers may be kernel pointers. */
	bool in_kernel;

	/* Fails, naming the remedy, if the kernel lacks this kind or has switched it off. */
	int (*check_enabled)(void);
	/* Like `check_enabled`, but also fails if privileges are missing. For --check. */
	int (*check_usable)(void);
	/* Optional. For --return, before the plan is made: finds how to see each site's returns. */
	int (*prepare_returns)(struct sites *sites, const struct return_request *request);

	/* Optional. Before the BPF object is loaded: sets up the kind's own maps and programs. */
	void (*configure)(struct probes *probes, const struct plan *plan);
	/* Optional. Appends the instructions that each of its programs must start with. */
	void (*add_prologue)(bpf_code *code);
	/* Optional. Called before the first `attach`, and after the last. */
	int (*begin)(struct probes *probes, const struct plan *plan);
	int (*finish)(struct probes *probes);
	/* Loads the program, and attaches it at each of its hooks: see probes_add(). */
	int (*attach)(struct probes *probes, struct program *program);
	/* Optional. The kernel has refused one of the site's exits. By default it is skipped. */
	void (*replace_exit)(struct site *site);
	/* Optional. Explains an errno from attaching a site, or returns NULL for the default. */
	const char *(*explain_refusal)(int err);
	/* Optional. Hits that the kernel did not deliver to the probe with this descriptor. */
	uint64_t (*count_missed)(int fd);
	/* Optional. Polled by the run loop. Sets `has_detached` if it has detached by itself. */
	int (*poll)(struct probes *probes);
	/* Optional. Replaces probes_close_all(). Safe to call twice, or with nothing attached. */
	void (*detach)(struct probes *probes);

	/*
	 * For --max-overhead: sets a call to time. Unless `program` is -1, also attaches it to a
	 * probe like the sites' that this call hits, and returns the descriptor.
	 */
	int (*attach_for_calibration)(const struct sites *sites, int program, void (**timed)(void));
	/*
	 * Optional. Sets, for each site, whether the kernel's frame pointer walk adds the caller.
	 */
	void (*find_added_callers)(const struct sites *sites, bool *adds_caller);
};

extern const struct probe_kind tracepoint_kind;

/* NULL past the last. */
const struct probe_kind *probe_kind_at(size_t index);
const struct probe_kind *probe_kind_for(const struct site_request *request);
/* For --return: skips the sites that are no entries, and prepares the returns of the rest. */
int probe_kind_prepare_returns(const struct probe_kind *kind, struct sites *sites,
			       const struct return_request *request);
