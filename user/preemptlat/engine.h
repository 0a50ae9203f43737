/* The kernel's side of a run: which programs are loaded, and on which CPUs they measure. */
#pragma once

#include "preemptlat/canary.h"
#include "preemptlat/options.h"
#include "run/preemption.h"
#include "run/run.h"

/* What a report needs to know of how its numbers were taken. */
struct setup {
	enum engine engine;
	enum preemption_model model;
	bool measures[KINDS];
	struct cpu_set watched, not_watched;
};

struct engine_state {
	struct setup setup;
	struct preemptlat_bpf *skel;
	size_t possible_cpus;
	volatile struct cpu_state *cpus;
	const volatile struct linear_histogram *linear;
	VECTOR(struct bpf_link *) links;
	bool follows_guests;
	struct canaries canaries;
};

int engine_open(struct engine_state *engine, struct run *run);
int engine_attach(struct engine_state *engine);
/* Hooks KVM's entries and exits if its module is there by now. */
void engine_follow_guests(struct engine_state *engine);
/* How often the kernel skipped one of our programs. Only grows. */
uint64_t engine_misses(const struct engine_state *engine);
void engine_close(struct engine_state *engine);
