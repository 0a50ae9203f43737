/*
 * The records by which perf names a sample's task and frames. Each is written just before the
 * first sample that needs it, so a recording says nothing of the host's other processes.
 */
#pragma once

#include "recording/file.h"
#include "recording/recording.h"
#include "symbols/processes.h"

struct announcer {
	struct perf_file *file;
	/* By tid. */
	struct table tasks;
	/* The functions outside the kernel proper that perf knows, by start address. */
	struct table functions;
};

int announce_event_name(struct announcer *announcer, const char *name);
int announce_kernel(struct announcer *announcer, uint64_t text_start, uint64_t text_end);
int announce_task(struct announcer *announcer, const struct sample *sample);
int announce_frame(struct announcer *announcer, const struct perf_origin *origin,
		   const struct process *process, const struct frame *frame);
void announcer_free(struct announcer *announcer);
