/* The on-disk layout of a recording (see docs/recording.md). Released versions never change. */
#pragma once

#include "lib/perf/records.h"
#include "target.h"

#define RECORDING_VERSION 2
#define RECORDING_MAX_FRAMES 1024
#define RECORDING_MAX_VALUES 64
#define RECORDING_MAX_CALL_DEPTH 64

#define PERF_FILE_MAGIC "PERFILE2"
#define PERF_FILE_FIELDS (PERF_COMMON_FIELDS | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW)

struct perf_file_section {
	uint64_t offset, size;
};

struct perf_file_header {
	char magic[8];
	uint64_t size, attr_size;
	struct perf_file_section attrs, data, event_types;
	uint64_t features[4];
};

/* The feature section that ends a closed file. perf 7.2 warns if HEADER_NRCPUS is missing. */
#define PERF_FEATURE_NRCPUS 7
struct perf_file_trailer {
	struct perf_file_section section;
	uint32_t possible_cpus, online_cpus;
};

/* Record types of the perf tool, rather than the kernel. */
#define PERF_RECORD_FINISHED_ROUND 68
#define PERF_RECORD_EVENT_UPDATE 78
#define PERF_EVENT_UPDATE_NAME 2
/*
 * The type of probesample's own records: the obsolete PERF_RECORD_HEADER_EVENT_TYPE. perf skips
 * this type but aborts at an unknown one; see perf_session__process_user_event().
 */
#define PERF_RECORD_OWN 65
/* perf 7.2 warns of each type 65 record smaller than struct perf_record_header_event_type. */
#define SMALLEST_OWN_RECORD 80

#define OWN_MAGIC 0x54494b50 /* "PKIT" */

enum own_kind {
	OWN_DESCRIPTION = 1, /* JSON; the file's first record */
	OWN_SITE = 2,	     /* JSON */
	/*
	 * u32 id, u32 code_kind, name, object; optionally u32 flags, u32 line, u64 address, file,
	 * u64 start of a function without a name
	 */
	OWN_STACK_FRAME = 3,
	OWN_STACK = 4,	      /* u32 id, u32 flags, u32 count, frame ids */
	OWN_COUNTS = 5,	      /* JSON; each replaces the one before */
	OWN_ENUMERATOR = 6,   /* u32 site, u32 argument, u64 value, name */
	OWN_SOURCE = 7,	      /* u32 frame, u32 count; per inline frame: u32 line, name, file */
	OWN_KERNEL = 8,	      /* JSON */
	OWN_LOSS = 9,	      /* struct recorded_loss */
	OWN_NOTE = 10,	      /* JSON */
	OWN_NAMED_VALUE = 11, /* u64 id, u64 value, name */
	OWN_FUNCTION = 12,    /* JSON */
	OWN_CALLS = 13,	      /* u64 count, struct recorded_calls; of the sample that comes next */
};

#define FRAME_IS_INLINED 1U
#define FRAME_HAS_SOURCE 2U
#define STACK_IS_CUT_SHORT 1U

struct own_header {
	struct perf_event_header header;
	uint32_t magic, kind;
};

/* The start of a sample's PERF_SAMPLE_RAW data. `word_count` 64-bit words follow. */
struct own_sample {
	uint32_t site, stack, word_count;
	/* A bit for each value that could not be read. */
	uint32_t unknown[2];
	char comm[COMM_SIZE];
};
ASSERT_SIZE(struct own_sample, 36);

enum call_flag {
	CALL_ON_ERROR_PATH = 1,
	CALL_ON_SLOWEST_PATH = 2,
	CALL_IS_TAIL_CALL = 4,
	/* These two have no duration and no result. */
	CALL_LOST_EXIT = 8,
	CALL_HAS_NO_HOOK = 16,
	/* It stands for `count` calls, and has their total duration. */
	CALL_IS_FOLDED = 32,
	CALL_LACKS_TARGETS = 64,
	/* A sampled call that is within another. */
	CALL_IS_INNER_ROOT = 128,
	/* Beneath the end of the error's path: the error may have come from this call. */
	CALL_MAY_BE_ORIGIN = 256,
	/* Its result made its parent, where the error's path ends, fail. */
	CALL_DECIDES_ERROR = 512,
	/*
	 * At the end of the error's path: the error may be the result of a call that was not seen.
	 */
	CALL_MAY_PASS_UNSEEN_ERROR = 1024,
};

#define CALL_NO_FUNCTION UINT32_MAX

struct recorded_call {
	uint64_t start_ns, duration_ns, result;
	/* Ids of OWN_FUNCTION records. `via` made the call, if the parent did not do so itself. */
	uint32_t function, via;
	/* Unless it is folded: how many of the calls that it made are missing. */
	uint32_t count;
	/* On the error's path: the errno. */
	uint32_t error;
	uint16_t depth, flags;
	/* In the root: how many calls have paid for a hook, in the tree or too deep for it. */
	uint32_t hooked_calls;
};
ASSERT_SIZE(struct recorded_call, 48);
