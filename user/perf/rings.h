/* Per-CPU perf ring buffers, read as one stream in order of time. */
#pragma once

#include "base/vector.h"
#include "perf/records.h"

struct ring {
	int fd;
	unsigned int cpu;
	struct perf_event_mmap_page *control;
	const char *data;
	uint64_t size, head, tail;
};

struct rings {
	VECTOR(struct ring) all;
	/* For a record that wraps around the end of its ring. */
	char *scratch;
};

/* Rings are numbered in the order in which they were added. */
typedef int record_handler(void *context, size_t ring, const struct perf_event_header *record);

/* The descriptor, or -1 with errno set. */
int perf_open(struct perf_event_attr *attr, int pid, int cpu);

/*
 * Adds a ring for this event on each online CPU. Where the limit on locked memory demands it,
 * they get smaller than `size`, a power of two.
 */
int rings_add(struct rings *rings, struct perf_event_attr attr, size_t size, const char *purpose);
/* The same for code that is loaded and unloaded in the kernel and, if asked, in processes. */
int rings_add_sideband(struct rings *rings, bool processes_too);
/* Hands over every record made before the call. Stops at the handler's first error. */
int rings_drain(struct rings *rings, record_handler *handle, void *context);
void rings_close(struct rings *rings);
