/* The canary engine, for stock kernels: times the wake-ups of a real-time thread on each CPU. */
#include <errno.h>
#include <sys/mman.h>

#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "preemptlat.h"
#include "preemptlat.skel.h"
#include "preemptlat/engines/canary_threads.h"

static int attach(struct tracer *tracer)
{
	tracer->engine_state = xcalloc(1, sizeof(struct canaries));
	return canaries_start(tracer->engine_state, &tracer->setup,
			      bpf_program__fd(tracer->skel->progs.canary_register), tracer->cpus,
			      &tracer->skel->bss->target_state);
}

static bool needs_program(const struct setup *setup, const char *program)
{
	(void)setup;
	return !preemptlat_options->victims || strcmp(program, "canary_switch") != 0;
}

static void lock_memory(const struct tracer *tracer)
{
	(void)tracer;
	if (mlockall(MCL_CURRENT | MCL_ONFAULT))
		note_warn("memory_not_locked",
			  "cannot lock memory (%s), so paging may delay the canary threads: "
			  "raise ulimit -l",
			  error_describe(errno));
}

static struct unmeasured take_unmeasured(struct tracer *tracer)
{
	return canaries_take_skipped(tracer->engine_state);
}

static void stop_threads(struct tracer *tracer)
{
	if (tracer->engine_state)
		canaries_stop(tracer->engine_state);
}

static char *explain(const struct setup *setup)
{
	return xasprintf("Sampled: counts are wake-ups of a real-time thread, one per CPU every "
			 "%s. A time is a lower bound, short by at most that period, and a shorter "
			 "stall can be missed. %s",
			 text_duration(preemptlat_options->period_ns).text,
			 meaning_of_delay(setup->model));
}

const struct engine canary_engine = {
	.name = "canary",
	.id = ENGINE_CANARY,
	.measures = "wakeups",
	.noun = "delay",
	.headings = { "Preempt (wake to run)", "Irq (timer lateness)" },
	.histogram = LATENCY_HISTOGRAM(
		"wakeup_delay_seconds",
		"Wake-up delays of the canary threads: lower bounds of the latency."),
	.gives_lower_bounds = true,
	.has_period = true,
	.disturbs_cpus = true,
	.needs_program = needs_program,
	.attach = attach,
	.start = lock_memory,
	.take_unmeasured = take_unmeasured,
	.close = stop_threads,
	.explain = explain,
};
