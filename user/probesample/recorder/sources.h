/*
 * Adds inline frames, source lines and late JIT names to the recorded frames. Reading DWARF is slow
 * enough to lose samples, so this runs after the probes are detached.
 */
#pragma once

#include "lib/base/vector.h"
#include "probesample/recording/writer.h"

struct pending_frame {
	uint32_t id;
	enum code_kind kind;
	uint64_t address;
	/* References, held until sources_free(). */
	struct elf_file *elf;
	struct jit_map *jit;
	/* For a frame in a kernel module. The kernel's symbol table owns the strings. */
	const char *module, *function;
};

struct sources {
	VECTOR(struct pending_frame) frames;
	/* Frames that have DWARF, but were past the limit on frames or on open files. */
	uint64_t left_out;
	/* May be NULL. */
	struct debug_info *kernel_info;
	/*
	 * For early_sources.c: the child that is at work, or 0; and what all have found, or NULL.
	 */
	pid_t early_child;
	FILE *early_answers;
};

/* The writer's `on_new_frame` callback: queues the frame for sources_write(). */
void sources_note_frame(void *sources, uint32_t id, const struct frame *frame);
/* Returns how many frames it has put in `inline_frames`. `opened` keeps each file's DWARF. */
size_t sources_look_up(const struct sources *sources, struct table *opened,
		       const struct pending_frame *frame, struct inline_frame *inline_frames);
int sources_write(struct sources *sources, struct writer *writer);
void sources_free(struct sources *sources);
