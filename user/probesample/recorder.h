/* Takes the kernel's samples, unwinds and names them, and hands them to the writer. */
#pragma once

#include "perf/rings.h"
#include "probesample/plan.h"
#include "recording/writer.h"
#include "symbols/kernel.h"

struct recorder {
	const struct plan *plan;
	/* The first `sample_rings` carry samples, and the rest news of code. */
	struct rings rings;
	size_t sample_rings;
	struct kernel_symbols *kernel;
	struct processes processes;
	struct writer writer;
	uint64_t samples, *samples_by_site;
	/* Records of mappings and programs that did not fit in their ring. */
	uint64_t lost_news;
	struct frame frames[RECORDING_MAX_FRAMES];
};

/* Opens the rings, and puts those for samples in the map. */
int recorder_listen(struct recorder *recorder, const struct plan *plan, int samples_map);
/* Creates the file. Processes that exist already are read unless a command is all there is. */
int recorder_start(struct recorder *recorder, bool only_new_processes);
int recorder_drain(struct recorder *recorder);
void recorder_close(struct recorder *recorder);
