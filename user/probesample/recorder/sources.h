/*
 * Adds inlined functions, source lines and late JIT names to the frames that were recorded.
 * DWARF is slow to read, so this waits until no sample can be lost by it.
 */
#pragma once

#include "lib/base/vector.h"
#include "probesample/recording/writer.h"

struct pending_frame {
	uint32_t id;
	enum code_kind kind;
	uint64_t address;
	/* Held until they are done with. */
	struct elf_file *elf;
	struct jit_map *jit;
	/* For the kernel's code. Its symbolizer owns them. */
	const char *module, *function;
};

struct sources {
	VECTOR(struct pending_frame) frames;
	/* Frames that have DWARF, but were past the limit on frames or on open files. */
	uint64_t left_out;
	/* May be NULL. */
	struct debug_info *kernel_info;
};

/* A writer's `on_new_frame`. */
void sources_note_frame(void *sources, uint32_t id, const struct frame *frame);
int sources_write(struct sources *sources, struct writer *writer);
void sources_free(struct sources *sources);
