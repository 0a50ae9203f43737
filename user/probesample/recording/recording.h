/* What a recording holds, as the writer takes it and the reader gives it back. */
#pragma once

#include <jansson.h>

#include "lib/base/vector.h"
#include "lib/perf/cursor.h"
#include "lib/symbols/frame.h"
#include "probesample/expr/display.h"
#include "probesample/recording/format.h"

enum value_kind {
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_POINTER,
	/* The argument's word holds the string's byte offset within the sample's words. */
	VALUE_STRING,
	VALUE_KINDS,
};

/* The names used in the JSON records. */
static const char *const value_kind_names[VALUE_KINDS] __attribute__((unused)) = {
	"signed",
	"unsigned",
	"pointer",
	"string",
};

struct value_format {
	enum value_kind kind;
	enum display display;
	/* Of a number's type, in bytes. */
	unsigned int size;
	/* For a struct or array: see shapes.h. Otherwise NULL. */
	json_t *shape;
};

struct recorded_argument {
	const char *name;
	enum value_kind kind;
	/* What a label stands for, or NULL. */
	const char *expression;
};

struct recording_description {
	const char *host, *kernel, *function;
	/* `object` is NULL for a kernel function, and `filter` if there is none. */
	const char *object, *filter;
	uint64_t every;
	/* The size of each string's buffer, including the NUL. */
	size_t string_size;
	size_t argument_count;
	struct recorded_argument arguments[RECORDING_MAX_VALUES];
	/* Recorded without -g. Version 1 does not say. */
	bool lacks_stacks;
	/* Of --calls, or 0; and the least that the probes add to each call. */
	uint64_t call_depth, call_overhead_ns;
};

/* Kinds and sizes are per site: an argument's type can differ among the functions of a glob. */
struct recorded_site {
	uint64_t address;
	const char *name, *function, *source;
	uint8_t kinds[RECORDING_MAX_VALUES];
	/* The size of each integer argument's type, in bytes. */
	uint8_t sizes[RECORDING_MAX_VALUES];
	uint8_t displays[RECORDING_MAX_VALUES];
	/* An array with each argument's shape or null; or NULL if none has one. */
	json_t *shapes;
};

static inline struct value_format recorded_site_format(const struct recorded_site *site,
						       size_t argument)
{
	json_t *shape = json_array_get(site->shapes, argument);

	return (struct value_format){ site->kinds[argument], site->displays[argument],
				      site->sizes[argument], json_is_object(shape) ? shape : NULL };
}

/* Of more, the last stands for the rest, with the reason "more". */
#define MOST_UNSEEN_CALLEES 100

struct unseen_callee {
	/* `name` is NULL if it is not known. */
	const char *name, *reason;
};

/* A function in a call tree. It is defined anew when its callees get hooks. */
struct recorded_function {
	const char *name, *object;
	/* VALUE_KINDS if it has none, or one that is not read. */
	enum value_kind result;
	bool makes_calls;
	VECTOR(struct unseen_callee) unseen;
};

struct enumerator_key {
	uint32_t site, argument;
	uint64_t value;
};

struct recording_counts {
	uint64_t hits, matched, unknown, samples, lost;
	/* The recorder finished normally, so these are the totals. */
	bool is_final;
	/* Recording stopped at --max-size. */
	bool is_full;
	/* None of these is in `lost`, which counts samples and hits. */
	uint64_t unwound, unreturned, lost_mapping_records, frames_without_source, skipped_sites;
	/* Recorded with --return; otherwise `unwound` and `unreturned` do not apply. */
	bool is_at_return;
};

/* `count` samples were lost between these two times. */
struct recorded_loss {
	uint64_t count, from_ns, to_ns;
};

struct sample {
	struct perf_sample_id origin;
	uint32_t site;
	/* Ends at a NUL, or after COMM_SIZE bytes. */
	const char *comm;
	const uint64_t *values;
	uint64_t unknown_values;
	/* The length of `values`: a word for each argument, then the string buffers. */
	size_t word_count;
	/* With writer.sample_regs_user: the sample's REGS_USER and STACK_USER data, unchanged. */
	struct cursor memory;
	/* With --calls, as the reader gives it: in preorder, from the sampled call. */
	const struct recorded_call *calls;
	size_t call_count;
};
