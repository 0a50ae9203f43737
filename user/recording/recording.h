/* What a recording holds, as the writer takes it and the reader gives it back. */
#pragma once

#include "recording/format.h"
#include "symbols/frame.h"

enum value_kind {
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_POINTER,
	VALUE_KINDS,
};

/* As the description spells them. */
static const char *const value_kind_names[VALUE_KINDS] __attribute__((unused)) = {
	"signed",
	"unsigned",
	"pointer",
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
	size_t argument_count;
	struct recorded_argument arguments[RECORDING_MAX_VALUES];
};

struct recording_counts {
	uint64_t hits, matched, unknown, samples, lost;
	/* The recorder ended in good order. */
	bool is_final;
};

struct sample {
	struct perf_origin origin;
	uint32_t site;
	const char *comm;
	const uint64_t *values;
	uint64_t unknown_values;
};
