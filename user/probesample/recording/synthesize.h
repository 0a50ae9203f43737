/*
 * Synthesizes the sideband records that perf needs to name a sample's task and frames.
 * Each is written just before the first sample that needs it, so a recording reveals nothing about
 * the host's other processes.
 */
#pragma once

#include "lib/symbols/kernel_identity.h"
#include "lib/symbols/processes.h"
#include "probesample/recording/file.h"
#include "probesample/recording/recording.h"

#define REMEMBERED_TASKS 1024

struct known_task {
	uint32_t pid, tid;
	char comm[COMM_SIZE + 1];
	bool is_used;
};

struct synthesizer {
	struct perf_file *file;
	/* Extend code mappings over read-only data, where perf's unwinder reads .eh_frame. */
	bool maps_read_only_data;
	/*
	 * Tasks that have a COMM record, each in the slot that its tid gives. One that has lost its
	 * slot gets another record, so memory does not grow with the tasks that come and go.
	 */
	struct known_task tasks[REMEMBERED_TASKS];
	/* The module and BPF functions that have a KSYMBOL record, by start address. */
	struct table functions;
};

int synthesize_event_name(struct synthesizer *synthesizer, const char *name);
int synthesize_kernel(struct synthesizer *synthesizer, const struct kernel_identity *kernel);
int synthesize_task(struct synthesizer *synthesizer, const struct sample *sample);
int synthesize_frame(struct synthesizer *synthesizer, const struct perf_sample_id *origin,
		     const struct process *process, const struct frame *frame);
void synthesizer_free(struct synthesizer *synthesizer);
