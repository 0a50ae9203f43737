/* Per-CPU perf ring buffers, read as one stream in order of time. */
#pragma once

#include "lib/base/vector.h"
#include "lib/perf/records.h"

struct ring {
	int fd;
	unsigned int cpu;
	struct perf_event_mmap_page *control;
	const char *data;
	uint64_t size, head, tail;
	/* Totals of lost records: from the ring's PERF_RECORD_LOST, and passed to the handler. */
	uint64_t lost_in_ring, lost_delivered;
	bool counts_losses, was_full, is_sideband;
};

struct rings {
	VECTOR(struct ring) all;
	/* For a record that wraps around the end of its ring. */
	char *scratch;
};

typedef int record_handler(void *context, const struct ring *ring,
			   const struct perf_event_header *record);

/*
 * Opens the event with a ring on each online CPU. `size` is a power of two, and is halved until the
 * rings fit the limit on locked memory. `purpose` completes "cannot ..." in errors.
 */
int rings_add(struct rings *rings, struct perf_event_attr attr, size_t size, const char *purpose);

/* Optional kinds of sideband records, which say what code is where. KSYMBOL is always on. */
enum sideband {
	SIDEBAND_PROCESSES = 1,
	SIDEBAND_BPF_PROGRAMS = 2,
	/* Wake the reader for each record: it must open files and programs before they are gone. */
	SIDEBAND_WAKE_EACH = 4,
};

/* Adds a sideband ring on each online CPU. `sideband` is a mask of enum sideband. */
int rings_add_sideband(struct rings *rings, unsigned int sideband);
/* Delivers every record written before the call. Stops at the handler's first error. */
int rings_drain(struct rings *rings, record_handler *handle, void *context);
void rings_close(struct rings *rings);
