/* The interface of a sink, which consumes matching hits. Its BPF half is in bpf/probesample/. */
#pragma once

#include "lib/run/run.h"
#include "probesample/attach/kind.h"
#include "probesample/hit_counts.h"
#include "probesample/record_options.h"

/* A run of `probesample record`, as its sink sees it. */
struct sampler {
	struct run *run;
	struct sites sites;
	struct plan plan;
	struct probesample_bpf *skel;
	struct probes probes;
	struct hit_counts counts;
	/* With --calls; otherwise NULL. */
	struct call_graph *graph;
	/* The least that its hooks add to a call, and how often the kernel has skipped one. */
	uint64_t call_overhead_ns, skipped_hooks;
	/* Detached early: by --max-overhead, a full sink, or a write to the probed file. */
	bool is_detached;
	/* Set by a sink that can take no more hits, to have the probes detached. */
	bool is_full;
	/* The sink's private state, from malloc(), or NULL. Freed after the sink's `close`. */
	void *sink_state;
};

/* What a sink has stored, for the report. All 0 for one that keeps no samples. */
struct sink_totals {
	const char *file;
	const uint64_t *samples_by_site;
	/* Reported under these names in `lost_by_cause`. */
	uint64_t buffer_full, max_size, mapping_record, frame_without_source;
	uint64_t no_room_for_tree, no_room_in_tree, missed_callee_exit;
	/* Adds to the sink's `no_room_cause`. */
	uint64_t without_room;
};

/* Callbacks return 0, or a negative errno with the error set. Those marked optional may be NULL. */
struct sink {
	enum sink_id id;
	/* Whether the options ask for this sink. It is asked again once `plan` is not NULL. */
	bool (*accepts)(const struct plan *plan);
	/* The `lost_by_cause` key under which site_counts.uncounted is reported. */
	const char *no_room_cause;

	/* Rejects the options that this sink does not support, and sets the values to fetch. */
	int (*check_options)(struct run *run, struct plan_request *request);
	/* Called once the sites and the plan exist, before privileges are checked. */
	int (*prepare)(struct sampler *sampler);
	/* Optional. Before loading: sizes the sink's maps, and enables autoload of its programs. */
	void (*configure)(struct sampler *sampler);
	/* Called after the BPF object is loaded, before any probe is attached. */
	int (*open)(struct sampler *sampler);
	/* Optional. Called just before counting begins. */
	int (*start)(struct sampler *sampler);
	/* Optional. Called on each iteration of the run loop. */
	int (*poll)(struct sampler *sampler);

	/* Called before each report: waits for the hits that are still in flight. */
	int (*drain)(struct sampler *sampler);
	/*
	 * Optional. After `drain` and a fresh read of the counts: saves them, and fills `totals`.
	 */
	int (*flush)(struct sampler *sampler, struct sink_totals *totals);
	/* Optional. Adds the sink's keys to the report, and its metrics. */
	int (*report)(struct sampler *sampler, struct report *report);
	/* Optional. Slow work, after the last report and after detaching. */
	int (*conclude)(struct sampler *sampler);
	/* Undoes `open`, if `sink_state` is set. */
	void (*close)(struct sampler *sampler);
};

/* Long enough for a BPF program that has begun to finish. */
#define SINK_DRAIN_PAUSE_NS (2 * NS_PER_MS)

/* Returns the sink that record_options asks for. */
const struct sink *sink_choose(const struct plan *plan);
