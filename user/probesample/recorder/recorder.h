/* Takes the kernel's samples and its news of code, and hands named samples to the writer. */
#pragma once

#include "probesample/recorder/sample_stack.h"
#include "probesample/recorder/sources.h"

struct recorder {
	const struct plan *plan;
	/* Its rings carry the samples too, so that each meets the mappings of its own time. */
	struct stack_service stacks;
	struct stack_builder builder;
	struct writer writer;
	struct sources sources;
	uint64_t samples, *samples_by_site;
	/* Samples that came after --max-size was reached. */
	struct recorded_loss refused;
};

/* Opens the rings, and puts those for samples in the map. */
int recorder_listen(struct recorder *recorder, const struct plan *plan,
		    const struct probe_kind *kind, int samples_map);
/* Creates the file. With a `command`, the processes that exist already are of no interest. */
int recorder_start(struct recorder *recorder, const char *path, const struct target_options *target,
		   pid_t command);
int recorder_drain(struct recorder *recorder);
/* No more samples will come: frees the room that --max-size has kept for what ends a recording. */
void recorder_end_samples(struct recorder *recorder);
void recorder_close(struct recorder *recorder);
