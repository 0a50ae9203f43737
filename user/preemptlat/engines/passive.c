/* The passive engine: times the wake-ups and the ticks that happen anyway. */
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/notes.h"
#include "lib/host/btf.h"
#include "preemptlat.h"
#include "preemptlat.skel.h"
#include "preemptlat/engines/engine.h"

#define LEARNING_TRIES 32
#define CHUNK_BYTES (1 << 19)

static int choose_kinds(struct setup *setup)
{
	if (setup->measures[KIND_PREEMPT] && !host_has_tracepoint("rcu_utilization"))
		return error_host(
			"this kernel lacks the rcu_utilization tracepoint, which marks the "
			"scheduler's entry: use --kind irq, or another engine");
	return 0;
}

static bool needs_program(const struct setup *setup, const char *program)
{
	(void)program;
	return setup->measures[KIND_PREEMPT];
}

/* Our own few wake-ups should not fall on the watched CPUs, if there are others. */
static void leave_watched_cpus(const struct setup *setup)
{
	struct cpu_set allowed = { 0 };

	sched_getaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed);
	for (size_t i = 0; i < ARRAY_SIZE(allowed.bits); i++)
		allowed.bits[i] &= ~setup->watched.bits[i];
	if (cpu_set_count(&allowed))
		sched_setaffinity(0, sizeof(allowed), (const cpu_set_t *)&allowed);
}

/* A long system call that takes next to no memory: it reads a file's hole into one buffer. */
static void stay_in_kernel(int chunks)
{
	int file = memfd_create("hole", MFD_CLOEXEC);
	char *buffer = xcalloc(1, CHUNK_BYTES);
	struct iovec parts[IOV_MAX];

	for (int i = 0; i < chunks; i++)
		parts[i] = (struct iovec){ buffer, CHUNK_BYTES };
	if (ftruncate(file, (off_t)chunks * CHUNK_BYTES) || readv(file, parts, chunks) < 0)
		log_verbose("cannot read a memfd: %s", error_describe(errno));
	if (file >= 0)
		close(file);
	free(buffer);
}

/*
 * BPF learns the flag when an idle CPU wakes, or a task is preempted in the kernel. A sleep brings
 * about the first, unless our CPU has other work; and then a long system call brings about the
 * second. Under lazy preemption that call must outlast our time slice and a further tick.
 */
static int learn_need_resched(const struct tracer *tracer)
{
	const volatile __u64 *flag = &tracer->skel->bss->need_resched_flag;

	for (int try = 1; try <= LEARNING_TRIES && !*flag; try++) {
		clock_sleep(NS_PER_MS);
		if (!*flag)
			stay_in_kernel(try * IOV_MAX / LEARNING_TRIES);
	}
	return *flag ? 0
		     : error_host("no CPU became idle, and no task was preempted, so the kernel's "
				  "TIF_NEED_RESCHED flag is unknown: run at an ordinary priority");
}

static int attach(struct tracer *tracer)
{
	leave_watched_cpus(&tracer->setup);
	return tracer->setup.measures[KIND_PREEMPT] ? learn_need_resched(tracer) : 0;
}

static void warn_of_unknown_tick(const struct tracer *tracer)
{
	if (!tracer->skel->bss->addresses.tick_function)
		note_warn("blind_spot",
			  "the tick's timer is not in kallsyms, so irq is not measured");
}

static char *explain(const struct setup *setup)
{
	return xasprintf(
		"Passive: counts are the scheduler's requests for a task switch, and ticks. "
		"A time is a lower bound. A section is seen only if a task waits for it, or if it "
		"holds back the tick. %s",
		meaning_of_delay(setup->model));
}

const struct engine passive_engine = {
	.name = "passive",
	.id = ENGINE_PASSIVE,
	.measures = "delays",
	.noun = "delay",
	.headings = { "Preempt (request to switch)", "Irq (tick lateness)" },
	.histogram = LATENCY_HISTOGRAM(
		"passive_delay_seconds",
		"Delays of task switches and of the tick: lower bounds of the latency."),
	.gives_lower_bounds = true,
	.is_passive = true,
	.choose_kinds = choose_kinds,
	.needs_program = needs_program,
	.attach = attach,
	.start = warn_of_unknown_tick,
	.explain = explain,
};
