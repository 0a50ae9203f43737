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
	/* How many lost records the kernel has told of in the ring, and we have handed on. */
	uint64_t lost_in_ring, lost_handed_on;
	bool counts_losses, was_full;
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

enum news {
	NEWS_OF_PROCESSES = 1,
	NEWS_OF_BPF_PROGRAMS = 2,
	/* For a reader that has to reach what is loaded before it goes again. */
	NEWS_AT_ONCE = 4,
};

/* The same for the kernel's symbols as they come and go, and for a set of `enum news`. */
int rings_add_sideband(struct rings *rings, unsigned int news);
/* Hands over every record made before the call. Stops at the handler's first error. */
int rings_drain(struct rings *rings, record_handler *handle, void *context);
void rings_close(struct rings *rings);
