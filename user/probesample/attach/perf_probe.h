/* A kprobe or uprobe made by perf_event_open(). Unlike a tracefs probe, it goes with its fd. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct perf_probe {
	long pmu_type;
	/* A uprobe's file and offset. A kprobe's symbol and 0, or NULL and its address. */
	const char *name;
	uint64_t place;
	/* The one process to probe, or -1 for all. */
	int pid;
	bool at_return;
	/* The file offset of a USDT probe's semaphore, or 0. */
	uint64_t semaphore;
};

/* The perf event type of the "kprobe" or "uprobe" PMU; -1 if the kernel lacks it. */
long perf_probe_pmu_type(const char *pmu);
/* Returns a descriptor or a negative errno. `cookie` may be NULL. */
int perf_probe_attach(const struct perf_probe *probe, int program, const uint64_t *cookie);
