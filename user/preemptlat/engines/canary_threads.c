/* Runs one pinned SCHED_FIFO thread per CPU, which sleeps to an absolute deadline each period. */
#include "preemptlat/engines/canary_threads.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/counter.h"
#include "lib/base/notes.h"
#include "lib/run/maps.h"

#define STACK_SIZE ((size_t)128 * 1024)
#define RETRY_PINNING_NS (50 * NS_PER_MS)

enum thread_status {
	STARTING,
	RUNNING,
	CPU_FORBIDDEN,
	PRIORITY_REFUSED,
	REGISTRATION_REFUSED,
};

struct canary {
	pthread_t thread;
	unsigned int cpu;
	int register_program;
	volatile struct canary_state *state;
	const volatile struct target_state *target;
	atomic_int status;
	atomic_bool should_stop;
	atomic_uint_fast64_t skipped;
	/* How much of `skipped` has been reported. Only the main thread uses it. */
	__u64 reported;
};

static bool pin(const struct canary *canary)
{
	struct cpu_set only = { 0 };

	cpu_set_add(&only, canary->cpu);
	return !syscall(SYS_sched_setaffinity, 0, sizeof(only), &only);
}

static bool register_thread(const struct canary *canary)
{
	return !program_run(canary->register_program);
}

static enum thread_status set_up_thread(const struct canary *canary)
{
	struct sched_param param = { .sched_priority = (int)preemptlat_options->priority };

	prctl(PR_SET_NAME, "preempt-canary");
	if (!pin(canary))
		return CPU_FORBIDDEN;
	if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &param))
		return PRIORITY_REFUSED;
	return register_thread(canary) ? RUNNING : REGISTRATION_REFUSED;
}

/*
 * The deadline of the next wake-up. Deadlines that passed during a measured delay are part of that
 * delay; any others that have passed count as skipped.
 */
static uint64_t next_deadline(struct canary *canary, uint64_t deadline, bool is_counting)
{
	uint64_t period = preemptlat_options->period_ns, delay = canary->state->delay_ns;
	uint64_t now = clock_now_ns();

	canary->state->delay_ns = 0;
	deadline += (delay / period + 1) * period;
	if (deadline > now && deadline <= now + period)
		return deadline;
	if (is_counting && deadline + period <= now)
		canary->skipped += (now - deadline) / period;
	return now + period - (now + period - deadline % period) % period;
}

/* Returns when the thread is told to stop, or finds that its CPU has gone offline. */
static void wake_each_period(struct canary *canary)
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

static void *run_thread(void *argument)
{
	struct canary *canary = argument;

	canary->status = (int)set_up_thread(canary);
	while (canary->status == RUNNING && !canary->should_stop) {
		wake_each_period(canary);
		while (!canary->should_stop && !(pin(canary) && register_thread(canary)))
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
	errnum = pthread_create(&canary->thread, &attributes, run_thread, canary);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return errnum ? error_system(errnum, "cannot start a thread for CPU %u", canary->cpu) : 0;
}

/* A thread that a higher priority keeps off its CPU is not waited for: it joins in when it can. */
static int wait_for_start(const struct canary *canary, struct setup *setup, uint64_t deadline)
{
	while (canary->status == STARTING && clock_now_ns() < deadline)
		clock_sleep(NS_PER_MS);
	if (canary->status == PRIORITY_REFUSED)
		return error_host("SCHED_FIFO is refused: the canary needs CAP_SYS_NICE (or ulimit "
				  "-r %u), and a cgroup that grants real-time runtime; --engine "
				  "passive needs neither",
				  (unsigned int)preemptlat_options->priority);
	if (canary->status == REGISTRATION_REFUSED)
		return error_host(
			"the canary needs BPF_PROG_TEST_RUN for raw tracepoints: boot Linux "
			"5.10 or later");
	if (canary->status == CPU_FORBIDDEN && setup->cpus_are_named)
		return error_host(
			"CPU %u is outside this process's cpuset: run in a cgroup that includes it",
			canary->cpu);
	if (canary->status == STARTING)
		note_warn("late_canary",
			  "CPU %u is too busy to start its canary thread, and is not measured "
			  "until the thread starts",
			  canary->cpu);
	if (canary->status != CPU_FORBIDDEN)
		cpu_set_add(&setup->watched, canary->cpu);
	return 0;
}

int canaries_start(struct canaries *canaries, struct setup *setup, int register_program,
		   volatile struct cpu_state *states, const volatile struct target_state *target)
{
	struct cpu_set *cpus = &setup->watched;
	uint64_t deadline;
	int err = 0;

	canaries->threads = xcalloc(cpu_set_count(cpus), sizeof(*canaries->threads));
	cpu_set_for_each(cpu, cpus) {
		struct canary *canary = &canaries->threads[canaries->count];

		canary->cpu = cpu;
		canary->register_program = register_program;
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
		err = wait_for_start(&canaries->threads[i], setup, deadline);
	return err;
}

struct unmeasured canaries_take_skipped(struct canaries *canaries)
{
	struct unmeasured skipped = { 0 };

	for (size_t i = 0; i < canaries->count; i++) {
		struct canary *canary = &canaries->threads[i];
		uint64_t periods = counter_delta(&canary->reported, canary->skipped);

		skipped.count += periods;
		if (periods * preemptlat_options->period_ns > skipped.ns)
			skipped.ns = periods * preemptlat_options->period_ns;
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
