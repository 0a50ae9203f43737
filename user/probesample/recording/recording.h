/* What a recording holds, as the writer takes it and the reader gives it back. */
#pragma once

#include "lib/perf/cursor.h"
#include "lib/symbols/frame.h"
#include "probesample/recording/format.h"

enum value_kind {
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_POINTER,
	/* Its word is the offset of its bytes among the sample's words. */
	VALUE_STRING,
	VALUE_KINDS,
};

/* As the description spells them. */
static const char *const value_kind_names[VALUE_KINDS] __attribute__((unused)) = {
	"signed",
	"unsigned",
	"pointer",
	"string",
};

struct recorded_argument {
	const char *name;
	enum value_kind kind;
};

struct recording_description {
	const char *host, *kernel, *function;
	/* NULL for the kernel, and for no filter. */
	const char *object, *filter;
	uint64_t every;
	/* The room that each string has, its NUL included. */
	size_t string_size;
	size_t argument_count;
	struct recorded_argument arguments[RECORDING_MAX_VALUES];
};

/* A glob's functions can give one name different types. */
struct recorded_site {
	uint64_t address;
	const char *name, *function, *source;
	uint8_t kinds[RECORDING_MAX_VALUES];
	/* Of each integer's type, in bytes. */
	uint8_t sizes[RECORDING_MAX_VALUES];
};

struct enumerator_key {
	uint32_t site, argument;
	uint64_t value;
};

struct recording_counts {
	uint64_t hits, matched, unknown, samples, lost;
	/* The recorder ended in good order. */
	bool is_final;
	/* It stopped at --max-size. */
	bool is_full;
	/* None of these is in `lost`, which counts samples and hits. */
	uint64_t unreturned, lost_mapping_records, frames_without_source, skipped_sites;
	/* Calls were sampled as they returned, so `unreturned` has a meaning. */
	bool is_at_return;
};

/* Samples that were due between these two times, and are not in the recording. */
struct recorded_loss {
	uint64_t count, from_ns, to_ns;
};

struct sample {
	struct perf_origin origin;
	uint32_t site;
	/* Ends at a NUL, or after COMM_SIZE bytes. */
	const char *comm;
	const uint64_t *values;
	uint64_t unknown_values;
	/* One for each argument, and then the bytes of strings. */
	size_t word_count;
	/* For a writer with `kept_registers`: the user registers and stack, as perf samples them.
	 */
	struct cursor memory;
};
