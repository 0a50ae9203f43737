/* The BPF side of a run: loads an engine's programs, and those that follow interrupt handlers. */
#pragma once

#include "lib/host/preemption.h"
#include "lib/run/run.h"
#include "preemptlat/options.h"

/* What a report needs to know of how its numbers were taken. */
struct setup {
	const struct engine *engine;
	enum preemption_model model;
	bool measures[KINDS];
	struct cpu_set watched, not_watched;
	/* -C was given. */
	bool cpus_are_named;
	/* Some CPUs are not watched because the engine would disturb them. */
	bool spares_isolated_cpus;
};

struct tracer {
	struct setup setup;
	struct preemptlat_bpf *skel;
	size_t possible_cpus;
	volatile struct cpu_state *cpus;
	const volatile struct linear_histogram *linear;
	VECTOR(struct bpf_link *) links;
	/* The engine's own, from malloc(); or NULL. It is freed after the engine's `close`. */
	void *engine_state;
};

int tracer_open(struct tracer *tracer, struct run *run);
int tracer_attach(struct tracer *tracer);
/* Attaches to the raw tracepoints STEM_entry and STEM_exit. False if either is refused. */
bool tracer_attach_pair(struct tracer *tracer, const char *stem, const struct bpf_program *entry,
			const struct bpf_program *exit);
/* How often the kernel skipped one of our programs. Only grows. */
uint64_t tracer_misses(const struct tracer *tracer);
void tracer_close(struct tracer *tracer);
