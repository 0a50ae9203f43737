/*
 * The records by which perf names a sample's task and frames. Each is written just before the
 * first sample that needs it, so a recording says nothing of the host's other processes.
 */
#pragma once

#include "recording/file.h"
#include "recording/recording.h"
#include "symbols/kernel_identity.h"
#include "symbols/processes.h"

struct announcer {
	struct perf_file *file;
	/* perf's own unwinder reads .eh_frame through the mappings around the code. */
	bool maps_constants_too;
	/* By tid. */
	struct table tasks;
	/* The functions outside the kernel proper that perf knows, by start address. */
	struct table functions;
};

int announce_event_name(struct announcer *announcer, const char *name);
int announce_kernel(struct announcer *announcer, const struct kernel_identity *kernel);
int announce_task(struct announcer *announcer, const struct sample *sample);
int announce_frame(struct announcer *announcer, const struct perf_origin *origin,
		   const struct process *process, const struct frame *frame);
void announcer_free(struct announcer *announcer);
