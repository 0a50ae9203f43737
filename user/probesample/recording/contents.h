/* The sites, frames, stacks and counts of a recording, built up one record at a time. */
#pragma once

#include "lib/base/notes.h"
#include "lib/base/table.h"
#include "lib/base/vector.h"
#include "lib/symbols/frame.h"
#include "lib/symbols/kernel_identity.h"
#include "probesample/recording/recording.h"

/* A stack is truncated to this many frames, inline frames included. */
#define MAX_SHOWN_FRAMES 2048
/* More than a recorder ever writes. Further notes are ignored. */
#define MAX_RECORDED_NOTES 2000

/* Strings are interned, so equal strings are equal pointers. Unknown ones are NULL. */
struct recorded_frame {
	enum code_kind kind;
	const char *name, *object, *file;
	uint32_t line;
	bool is_inlined;
	/* The frame's record gave its source location, so do not look `address` up in DWARF. */
	bool has_source;
	uint64_t address;
	/*
	 * For user code recorded without a name: see frame_offset() and unknown_function_label().
	 */
	uint64_t offset;
	const char *label;
	/* The functions inlined here, innermost first. */
	struct inline_frame *inlined;
	size_t inlined_count;
};

struct recorded_stack {
	const uint32_t *frames;
	uint32_t count;
	bool is_cut_short;
};

/* A value of sym() or cgroup_path(). A sample has its index. */
struct named_value {
	uint64_t value;
	const char *name;
};

struct contents {
	struct recording_description description;
	/* From the latest OWN_COUNTS record. */
	struct recording_counts counts;
	/* Zeroed if no kernel function was probed. */
	struct kernel_identity kernel;
	VECTOR(struct recorded_site) sites;
	/* From struct enumerator_key to a name. */
	struct table enumerators;
	VECTOR(struct named_value) named_values;
	VECTOR(struct recorded_function) functions;
	/* Those that have come since the last sample. */
	VECTOR(struct recorded_call) calls;
	VECTOR(struct recorded_frame) frames;
	/* Indexed by stack id. Ids of equal stacks share one struct. */
	VECTOR(const struct recorded_stack *) stacks;
	VECTOR(struct recorded_loss) losses;
	VECTOR(struct note) notes;

	struct table texts, distinct_stacks, added_frames;
	/* Of the sample that was parsed last. */
	uint64_t values[RECORDING_MAX_VALUES];
	const char *value_names[RECORDING_MAX_VALUES];
};

/* Parses a recording's first record. `name` is the recording's name in error messages. */
int contents_begin(struct contents *contents, const struct perf_event_header *record,
		   const char *name);
/* Parses any later record except a sample. False if the record is damaged. */
bool contents_add_record(struct contents *contents, const struct perf_event_header *record);
/* For a second pass: parses the record only if it has a sample's calls. */
bool contents_add_calls(struct contents *contents, const struct perf_event_header *record);
/*
 * Returns the sample's stack, or NULL if the record is damaged. `sample` points into `record` and
 * `contents`, and is valid until the next call.
 */
const struct recorded_stack *contents_parse_sample(struct contents *contents,
						   const struct perf_event_header *record,
						   struct sample *sample);
/*
 * Sets a frame's inline frames and source line, copying the strings. The last entry describes the
 * frame's own function; its name is used only if the frame has none.
 */
void contents_set_source(struct contents *contents, struct recorded_frame *frame,
			 const struct inline_frame *inline_frames, size_t count);
/* Makes a stack that no sample has, of these frames. Their strings must be interned. */
const struct recorded_stack *contents_add_stack(struct contents *contents,
						const struct recorded_frame *frames, size_t count);
void contents_free(struct contents *contents);

/* A stack with each inlined function as a frame of its own. */
struct shown_stack {
	size_t count;
	bool is_cut_short;
	struct recorded_frame frames[MAX_SHOWN_FRAMES];
};

void contents_expand(const struct contents *contents, const struct recorded_stack *stack,
		     struct shown_stack *shown);
/* The enumerator, symbol or cgroup that is an argument of the latest sample; or NULL. */
const char *contents_value_name(const struct contents *contents, const struct sample *sample,
				size_t argument);

static inline const char *recorded_frame_name(const struct recorded_frame *frame)
{
	return frame->name ?: UNKNOWN_FUNCTION;
}

/* Tells functions without a name apart. NULL if not even its place is known. */
static inline const char *recorded_frame_label(const struct recorded_frame *frame)
{
	return frame->name ?: frame->label;
}

/*
 * Normalises a pid or tid. The kernel's perf_event_pid_type() gives 0 for the idle task and for a
 * task outside the recorder's PID namespace, and -1 for a task that has already been reaped.
 */
static inline uint32_t recorded_id(uint32_t id)
{
	return id == UINT32_MAX ? 0 : id;
}
