/* Writes a recording. Every name that a sample needs goes into the stream before it. */
#pragma once

#include "lib/stacks/stack.h"
#include "probesample/recording/synthesize.h"

struct writer {
	/* The caller may set `file.size_limit` and `file.tap` before writer_open(). */
	struct perf_file file;
	/* Optional; set before writer_open(). Called for each frame written to the file. */
	void (*on_new_frame)(void *context, uint32_t id, const struct frame *frame);
	void *context;
	/* Optional; set before writer_open(). The sample_regs_user mask for --keep-stack-memory. */
	uint64_t sample_regs_user;

	struct synthesizer synthesizer;
	size_t argument_count;
	/* Map each frame and stack already written to its id. */
	struct table frames, stacks;
	struct table enumerators, named_values, functions;
	uint64_t named_value_count;
	uint32_t frame_count, stack_count;
	size_t note_count;
};

int writer_open(struct writer *writer, const char *path,
		const struct recording_description *description);
/* Sites are numbered from 0, in the order of these calls. */
int writer_add_site(struct writer *writer, const struct recorded_site *site);
/* Does nothing if a name has already been written for `key`. */
int writer_add_enumerator(struct writer *writer, const struct enumerator_key *key,
			  const char *name);
/* Replaces `*value` with the id that a sample has for it. `name` may be NULL. */
int writer_add_named_value(struct writer *writer, uint64_t *value, const char *name);
/* Sets `*id`, and writes the function unless an equal one has been written. */
int writer_add_function(struct writer *writer, const struct recorded_function *function,
			uint32_t *id);
/* Those of the sample that is added next. */
int writer_add_calls(struct writer *writer, const struct recorded_call *calls, size_t count);
int writer_add_sample(struct writer *writer, const struct sample *sample,
		      const struct stack *stack);
int writer_add_kernel(struct writer *writer, const struct kernel_identity *kernel);
int writer_add_loss(struct writer *writer, const struct recorded_loss *loss);
/* Adds the inline frames and source line of a frame that was written earlier. */
int writer_add_source(struct writer *writer, uint32_t frame,
		      const struct inline_frame *inline_frames, size_t count);
/* Writes any new notes and the counts so far, and flushes the file. */
int writer_checkpoint(struct writer *writer, const struct recording_counts *counts);
int writer_close(struct writer *writer);
