/* The recorder: reads perf's samples and sideband records, and writes symbolized samples. */
#pragma once

#include "probesample/calls/trees.h"
#include "probesample/recorder/sample_stack.h"
#include "probesample/recorder/sources.h"
#include "probesample/sinks/sink.h"

struct recorder {
	const struct plan *plan;
	/* Optional. Takes each sample in place of the writer. */
	void (*count)(void *context, const struct sample *sample, const struct stack *stack);
	void *context;
	/* Also reads the sample rings, so that samples and sideband records come in time order. */
	struct stack_service stacks;
	struct stack_builder builder;
	struct writer writer;
	struct sources sources;
	/* Its `graph` is NULL without --calls. */
	struct tree_writer trees;
	uint64_t call_overhead_ns;
	uint64_t samples, *samples_by_site;
	/* Samples that came after --max-size was reached. */
	struct recorded_loss over_max_size;
};

/* Opens the perf rings, gives the sample rings to BPF, and has the run loop poll them. */
int recorder_listen(struct recorder *recorder, const struct sampler *sampler);
/*
 * Creates the file, unless `path` is NULL. With a `command`, the processes that exist already are
 * of no interest.
 */
int recorder_start(struct recorder *recorder, const char *path, const struct target_options *target,
		   pid_t command);
int recorder_drain(struct recorder *recorder);
/* Once counting has stopped: also waits for the samples that BPF is still writing. */
int recorder_drain_all(struct recorder *recorder, struct hit_counts *counts);
/* Samples that BPF kept, and that have not been written or counted. */
uint64_t recorder_count_missing(const struct recorder *recorder, const struct hit_counts *counts);
/* Call after the last sample: releases the part of --max-size reserved for the final records. */
void recorder_end_samples(struct recorder *recorder);
void recorder_close(struct recorder *recorder);
