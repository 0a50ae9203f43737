/* Takes the kernel's samples and its news of code, and hands named samples to the writer. */
#pragma once

#include "perf/rings.h"
#include "probesample/sources.h"
#include "probesample/stacks.h"

struct recorder {
	const struct plan *plan;
	/* The first `sample_rings` carry samples, and the rest news of code. */
	struct rings rings;
	size_t sample_rings;
	struct stack_namer namer;
	struct writer writer;
	struct sources sources;
	uint64_t samples, *samples_by_site;
	/* Records of mappings and programs that did not fit in their ring. */
	uint64_t lost_news;
	/* Samples that came after --max-size was reached. */
	struct recorded_loss refused;
	uint64_t tidied_at;
	bool has_looked_for_modules;
};

/* Opens the rings, and puts those for samples in the map. */
int recorder_listen(struct recorder *recorder, const struct plan *plan, int samples_map);
/* Creates the file. With a `command`, the processes that exist already are of no interest. */
int recorder_start(struct recorder *recorder, pid_t command);
int recorder_drain(struct recorder *recorder);
/* No more samples will come: frees the room that --max-size has kept for what ends a recording. */
void recorder_end_samples(struct recorder *recorder);
void recorder_close(struct recorder *recorder);
