#include "preemptlat/canary.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/notes.h"
#include "preemptlat/options.h"
#include "run/maps.h"
#include "run/run.h"

#define STACK_SIZE ((size_t)128 * 1024)
#define RETRY_PINNING_NS (50 * NS_PER_MS)

enum progress {
	STARTING,
	RUNNING,
	CPU_FORBIDDEN,
	PRIORITY_REFUSED,
	ENLISTING_REFUSED,
};

struct canary {
	pthread_t thread;
	unsigned int cpu;
	int enlist_program;
	volatile struct canary_state *state;
	const volatile struct target_state *target;
	atomic_int progress;
	atomic_bool should_stop;
	atomic_uint_fast64_t skipped;
	/* Of `skipped`; the main thread's. */
	__u64 reported;
};

static bool pin(const struct canary *canary)
{
	struct cpu_set only = { 0 };

	cpu_set_add(&only, canary->cpu);
	return !syscall(SYS_sched_setaffinity, 0, sizeof(only), &only);
}

static bool enlist(const struct canary *canary)
{
	return !program_run(canary->enlist_program);
}

static enum progress take_post(const struct canary *canary)
{
	struct sched_param param = { .sched_priority = (int)preemptlat_options.priority };

	prctl(PR_SET_NAME, "preempt-canary");
	if (!pin(canary))
		return CPU_FORBIDDEN;
	if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &param))
		return PRIORITY_REFUSED;
	return enlist(canary) ? RUNNING : ENLISTING_REFUSED;
}

/* The first beat after the thread got the CPU. Those before it passed during a measured delay. */
static uint64_t next_deadline(struct canary *canary, uint64_t deadline, bool counts)
{
	uint64_t period = preemptlat_options.period_ns, delay = canary->state->delay_ns;
	uint64_t now = clock_now_ns();

	canary->state->delay_ns = 0;
	deadline += (delay / period + 1) * period;
	if (deadline > now && deadline <= now + period)
		return deadline;
	if (counts && deadline + period <= now)
		canary->skipped += (now - deadline) / period;
	return now + period - (now + period - deadline % period) % period;
}

/* Returns when the thread is told to stop, or finds that its CPU has gone offline. */
static void beat(struct canary *canary)
{
	uint64_t deadline = clock_now_ns();
	bool was_counting = false;

	while (!canary->should_stop && sched_getcpu() == (int)canary->cpu) {
		struct timespec until;

		deadline = next_deadline(canary, deadline, was_counting || canary->target->live);
		was_counting = canary->target->live;
		until = clock_timespec(deadline);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
	}
	canary->state->task = 0;
}

static void *keep_watch(void *argument)
{
	struct canary *canary = argument;

	canary->progress = (int)take_post(canary);
	while (canary->progress == RUNNING && !canary->should_stop) {
		beat(canary);
		while (!canary->should_stop && !(pin(canary) && enlist(canary)))
			clock_sleep(RETRY_PINNING_NS);
	}
	return NULL;
}

static int spawn(struct canary *canary)
{
	sigset_t all, before;
	pthread_attr_t attributes;
	int errnum;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	errnum = pthread_create(&canary->thread, &attributes, keep_watch, canary);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return errnum ? error_system(errnum, "cannot start a thread for CPU %u", canary->cpu) : 0;
}

/* A thread that a higher priority keeps off its CPU is not waited for: it joins in when it can. */
static int await(const struct canary *canary, struct cpu_set *watched, uint64_t deadline)
{
	while (canary->progress == STARTING && clock_now_ns() < deadline)
		clock_sleep(NS_PER_MS);
	if (canary->progress == PRIORITY_REFUSED)
		return error_host("SCHED_FIFO is refused: the canary needs CAP_SYS_NICE (or ulimit "
				  "-r %u), and a cgroup that grants real-time runtime",
				  (unsigned int)preemptlat_options.priority);
	if (canary->progress == ENLISTING_REFUSED)
		return error_host(
			"the canary needs BPF_PROG_TEST_RUN for raw tracepoints: boot Linux "
			"5.10 or later");
	if (canary->progress == CPU_FORBIDDEN && cpu_set_has(&run_settings.cpus, canary->cpu))
		return error_host("our cpuset does not allow CPU %u: run in a cgroup that has it",
				  canary->cpu);
	if (canary->progress == STARTING)
		note_warn("late_canary",
			  "CPU %u is too busy to start its canary, and is watched once it does",
			  canary->cpu);
	if (canary->progress != CPU_FORBIDDEN)
		cpu_set_add(watched, canary->cpu);
	return 0;
}

int canaries_start(struct canaries *canaries, struct cpu_set *cpus, int enlist_program,
		   volatile struct cpu_state *states, const volatile struct target_state *target)
{
	uint64_t deadline;
	int err = 0;

	canaries->threads = xcalloc(cpu_set_count(cpus), sizeof(*canaries->threads));
	cpu_set_for_each(cpu, cpus) {
		struct canary *canary = &canaries->threads[canaries->count];

		canary->cpu = cpu;
		canary->enlist_program = enlist_program;
		canary->state = &states[cpu].canary;
		canary->target = target;
		err = spawn(canary);
		if (err)
			return err;
		canaries->count++;
	}
	*cpus = (struct cpu_set){ 0 };
	deadline = clock_now_ns() + 2 * NS_PER_SECOND;
	for (size_t i = 0; !err && i < canaries->count; i++)
		err = await(&canaries->threads[i], cpus, deadline);
	return err;
}

struct skipped_beats canaries_take_skipped(struct canaries *canaries)
{
	struct skipped_beats skipped = { 0 };

	for (size_t i = 0; i < canaries->count; i++) {
		struct canary *canary = &canaries->threads[i];
		uint64_t beats = counter_advance(&canary->reported, canary->skipped);

		skipped.count += beats;
		if (beats * preemptlat_options.period_ns > skipped.ns)
			skipped.ns = beats * preemptlat_options.period_ns;
	}
	return skipped;
}

void canaries_stop(struct canaries *canaries)
{
	struct cpu_set anywhere;

	/* As ordinary threads that may run anywhere, they can end even if a hog has their CPU. */
	memset(&anywhere, 0xff, sizeof(anywhere));
	for (size_t i = 0; i < canaries->count; i++) {
		pthread_t thread = canaries->threads[i].thread;

		canaries->threads[i].should_stop = true;
		pthread_setaffinity_np(thread, sizeof(anywhere), (const cpu_set_t *)&anywhere);
		pthread_setschedparam(thread, SCHED_OTHER, &(struct sched_param){ 0 });
	}
	for (size_t i = 0; i < canaries->count; i++)
		pthread_join(canaries->threads[i].thread, NULL);
	free(canaries->threads);
	*canaries = (struct canaries){ 0 };
}
