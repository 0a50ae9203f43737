/* What a recording's records define, taken one record at a time. It trusts none of them. */
#pragma once

#include "lib/base/notes.h"
#include "lib/base/table.h"
#include "lib/base/vector.h"
#include "lib/symbols/frame.h"
#include "lib/symbols/kernel_identity.h"
#include "probesample/recording/recording.h"

/* A stack with its inlined frames is cut here. */
#define MAX_SHOWN_FRAMES 2048
/* More than a recorder writes. */
#define MAX_RECORDED_NOTES 2000

/* Texts are interned, so equal ones are equal pointers. Unknown ones are NULL. */
struct recorded_frame {
	enum code_kind kind;
	const char *name, *object, *file;
	uint32_t line;
	bool is_inlined;
	/* The recorder knew its place in the source at once, so its address is not to be asked. */
	bool has_source;
	uint64_t address;
	/* The functions inlined here, innermost first. */
	struct inline_frame *inlined;
	size_t inlined_count;
};

struct recorded_stack {
	const uint32_t *frames;
	uint32_t count;
	bool is_cut_short;
};

struct contents {
	struct recording_description description;
	/* The latest so far. */
	struct recording_counts counts;
	/* Zeroed if no kernel function was probed. */
	struct kernel_identity kernel;
	VECTOR(struct recorded_site) sites;
	/* From struct enumerator_key to a name. */
	struct table enumerators;
	VECTOR(struct recorded_frame) frames;
	/* By id. Equal stacks are one. */
	VECTOR(const struct recorded_stack *) stacks;
	VECTOR(struct recorded_loss) losses;
	VECTOR(struct note) notes;

	struct table texts, distinct_stacks;
	uint64_t values[RECORDING_MAX_VALUES];
};

/* Takes a recording's first record. Errors call the recording `name`. */
int contents_begin(struct contents *contents, const struct perf_event_header *record,
		   const char *name);
/* Takes any later one that is not a sample. False if it is damaged. */
bool contents_take(struct contents *contents, const struct perf_event_header *record);
/* NULL if it is damaged. The sample is valid until the record or the next call. */
const struct recorded_stack *contents_parse_sample(struct contents *contents,
						   const struct perf_event_header *record,
						   struct sample *sample);
/* Copies the texts. A name in the last level counts only for a frame that has none. */
void contents_set_source(struct contents *contents, struct recorded_frame *frame,
			 const struct inline_frame *inline_frames, size_t count);
void contents_free(struct contents *contents);

/* A stack with each inlined function as a frame of its own. */
struct shown_stack {
	size_t count;
	bool is_cut_short;
	struct recorded_frame frames[MAX_SHOWN_FRAMES];
};

void contents_expand(const struct contents *contents, const struct recorded_stack *stack,
		     struct shown_stack *shown);
/* The name of a sample's value, if it is an enumerator; or NULL. */
const char *contents_enumerator(const struct contents *contents, const struct sample *sample,
				size_t argument);
/* A copy of the string in `room` bytes at `offset`, or NULL if that is not within `size` bytes. */
char *string_among_values(const uint64_t *values, size_t size, uint64_t offset, size_t room,
			  bool *may_be_cut);
/* A copy of a sample's string, or NULL if it is unknown. The caller frees it. */
char *contents_string(const struct contents *contents, const struct sample *sample, size_t argument,
		      bool *may_be_cut);

static inline const char *recorded_frame_name(const struct recorded_frame *frame)
{
	return frame->name ?: UNKNOWN_FUNCTION;
}

/* perf gives 0 or -1 for a task outside the recorder's PID namespace, and 0 for the idle task. */
static inline uint32_t recorded_id(uint32_t id)
{
	return id == UINT32_MAX ? 0 : id;
}
