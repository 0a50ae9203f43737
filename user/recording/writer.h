/* Writes a recording. Every name that a sample needs goes into the stream before it. */
#pragma once

#include "recording/announce.h"

struct writer {
	struct perf_file file;
	struct announcer announcer;
	size_t argument_count;
	/* From contents to ids. */
	struct table functions, stacks;
	struct table enumerators;
	uint32_t function_count, stack_count;
};

struct sampled_stack {
	/* Kernel frames, then user frames. */
	const struct frame *frames;
	size_t count, kernel_count;
	bool is_cut_short;
	/* Whose user frames they are. */
	const struct process *process;
};

int writer_open(struct writer *writer, const char *path,
		const struct recording_description *description);
/* Sites are numbered from 0, in the order of these calls. */
int writer_add_site(struct writer *writer, const struct recorded_site *site);
/* Does nothing if the value has its name already. */
int writer_add_enumerator(struct writer *writer, const struct enumerator_key *key,
			  const char *name);
int writer_add_sample(struct writer *writer, const struct sample *sample,
		      const struct sampled_stack *stack);
int writer_add_loss(struct writer *writer, const struct perf_origin *origin, uint64_t count);
/* Adds the counts so far, and hands everything to the kernel. */
int writer_checkpoint(struct writer *writer, const struct recording_counts *counts);
int writer_close(struct writer *writer);
