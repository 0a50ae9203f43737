/* An engine is one way to measure how long a CPU could not schedule or take interrupts. */
#pragma once

#include "lib/output/metrics.h"
#include "preemptlat/cause.h"
#include "preemptlat/tracer.h"

/*
 * A Prometheus histogram from 1 us to 17 s. Each engine gives its own a different name, so that no
 * query can mix their measurements.
 */
#define LATENCY_HISTOGRAM(name, help)                                                              \
	{                                                                                          \
		name, METRIC_HISTOGRAM, help, true, 10, 34                                         \
	}

/* What an engine failed to measure, beyond what its BPF programs count. */
struct unmeasured {
	uint64_t count;
	/* The time that this covers, on the CPU where it was longest. */
	uint64_t ns;
};

/* Callbacks return 0, or a negative errno with the error set. Those marked optional may be NULL. */
struct engine {
	/* For --engine and the report. Its own BPF programs have names that start with NAME_. */
	const char *name;
	enum engine_id id;

	/* The report's `measures`; the verdict's word for a measurement; histogram headings. */
	const char *measures, *noun, *headings[KINDS];
	struct metric histogram;
	/*
	 * It times late timers and task switches. Otherwise it times whole sections, and the task
	 * and the stack at the end of one are those that held the CPU.
	 */
	bool gives_lower_bounds;
	/* It samples once per --period. */
	bool has_period;
	/* It sees only some of the time, and says how much; and we wake only for latency events. */
	bool is_passive;
	/* It disturbs the CPUs that it watches, so it leaves isolated ones alone unless -C asks. */
	bool disturbs_cpus;

	/* Optional. Narrows `setup->measures` to what this kernel allows; fails if too little. */
	int (*choose_kinds)(struct setup *setup);
	/* Optional. Whether one of its own programs is to be loaded; by default all are. */
	bool (*needs_program)(const struct setup *setup, const char *program);
	/* Optional. Runs once the programs are attached. It may remove CPUs from `watched`. */
	int (*attach)(struct tracer *tracer);
	/* Optional. Runs just before counting begins. */
	void (*start)(const struct tracer *tracer);
	/* Optional. Runs at every poll of the run loop. */
	void (*poll)(struct tracer *tracer);
	/* Optional. What went unmeasured since the last call. */
	struct unmeasured (*take_unmeasured)(struct tracer *tracer);
	/* Optional. Undoes `attach`, however far that got. */
	void (*close)(struct tracer *tracer);

	/* The report's `meaning`, in sentences. The caller frees it. */
	char *(*explain)(const struct setup *setup);
};

/* The index of the passive engine, which sees only some of the time. */
#define LAST_RESORT_ENGINE 2

/* NULL past the last. */
const struct engine *engine_at(size_t index);
const char *engine_name_at(size_t index);
/* A sentence on what can delay a task switch under this preemption model. */
const char *meaning_of_delay(enum preemption_model model);
