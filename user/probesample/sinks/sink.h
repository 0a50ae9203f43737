/* A sink is a place where the hits that match go. Its BPF half is in bpf/probesample/. */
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
	/* The probes came off before the end: --max-overhead, a full sink, or a write to the file.
	 */
	bool is_detached;
	/* Set by a sink that can take no more hits, to have them taken off. */
	bool is_full;
	/* The sink's own, from malloc(); or NULL. It is freed after the sink's `close`. */
	void *sink_state;
};

/* What a sink has stored, for the report. All 0 for one that keeps no samples. */
struct sink_totals {
	const char *file;
	const uint64_t *samples_by_site;
	/* The report's causes of loss of the same names. */
	uint64_t buffer_full, max_size, mapping_record, frame_without_source;
};

/* Callbacks return 0, or a negative errno with the error set. Those marked optional may be NULL. */
struct sink {
	enum sink_id id;
	/* Whether the options ask for this sink. */
	bool (*accepts)(void);
	/* The cause of loss for matches that its BPF half had no room to count. */
	const char *no_room_cause;

	/* Refuses the options that it does not take, and says which values BPF is to fetch. */
	int (*check_options)(struct run *run, struct plan_request *request);
	/* The sites are found, and the plan is made. No privileges have been checked. */
	int (*prepare)(struct sampler *sampler);
	/* Sizes its maps, and has its own programs loaded. */
	void (*configure)(struct sampler *sampler);
	/* The BPF object is loaded, and no probe is attached yet. */
	int (*open)(struct sampler *sampler);
	/* Optional. Counting is about to begin. */
	int (*start)(struct sampler *sampler);
	/* Optional. At every poll. */
	int (*poll)(struct sampler *sampler);

	/* Before each report: waits for the hits that are still on their way. */
	int (*drain)(struct sampler *sampler);
	/* Optional. Then, with the counts read: stores them, and fills in `totals`. */
	int (*flush)(struct sampler *sampler, struct sink_totals *totals);
	/* Optional. Adds its own keys and metrics. */
	int (*report)(struct sampler *sampler, struct report *report);
	/* Optional. Slow work, after the last report and with the probes off. */
	int (*conclude)(struct sampler *sampler);
	/* Undoes `open`, if `sink_state` is set. */
	void (*close)(struct sampler *sampler);
};

/* Long enough for a BPF program that has begun to finish. */
#define SINK_DRAIN_PAUSE_NS (2 * NS_PER_MS)

/* The one that the options ask for. */
const struct sink *sink_choose(void);
