/* The layouts of the perf records in use, which linux/perf_event.h gives only in comments. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/*
 * Sample fields of every ring and recording. With sample_id_all, other records end with the same
 * fields except the IP: see struct perf_sample_id.
 */
#define PERF_COMMON_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

struct perf_sample_id {
	uint32_t pid, tid;
	uint64_t time;
	uint32_t cpu, padding;
};

struct perf_sample {
	struct perf_event_header header;
	uint64_t ip;
	struct perf_sample_id origin;
};

struct perf_mmap2 {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		};
		struct {
			uint8_t build_id_size, padding[3];
			uint8_t build_id[20];
		};
	};
	uint32_t protection, flags;
	char path[];
};

struct perf_comm {
	struct perf_event_header header;
	uint32_t pid, tid;
	char comm[];
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct perf_task {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
	uint64_t time;
};

struct perf_ksymbol {
	struct perf_event_header header;
	uint64_t start;
	uint32_t size;
	uint16_t type, flags;
	char name[];
};

struct perf_bpf_event {
	struct perf_event_header header;
	uint16_t type, flags;
	uint32_t id;
};

struct perf_lost {
	struct perf_event_header header;
	uint64_t id, count;
};

static inline const struct perf_sample_id *perf_sample_id_of(const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return &((const struct perf_sample *)record)->origin;
	return (const struct perf_sample_id *)((const char *)record + record->size) - 1;
}
