/* The recorder: reads perf's samples and sideband records, and writes symbolized samples. */
#pragma once

#include "probesample/recorder/sample_stack.h"
#include "probesample/recorder/sources.h"

struct recorder {
	const struct plan *plan;
	/* Also reads the sample rings, so that samples and sideband records come in time order. */
	struct stack_service stacks;
	struct stack_builder builder;
	struct writer writer;
	struct sources sources;
	uint64_t samples, *samples_by_site;
	/* Samples that came after --max-size was reached. */
	struct recorded_loss over_max_size;
};

/* Opens the perf rings, and stores the sample rings in `samples_map`, a perf event array. */
int recorder_listen(struct recorder *recorder, const struct plan *plan,
		    const struct probe_kind *kind, int samples_map);
/* Creates the file. With a `command`, the processes that exist already are of no interest. */
int recorder_start(struct recorder *recorder, const char *path, const struct target_options *target,
		   pid_t command);
int recorder_drain(struct recorder *recorder);
/* Call after the last sample: releases the part of --max-size reserved for the final records. */
void recorder_end_samples(struct recorder *recorder);
void recorder_close(struct recorder *recorder);
