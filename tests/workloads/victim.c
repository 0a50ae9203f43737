/* A task that times its own waits for a CPU. It stops itself first, and prints the longest, in ns.
 */
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "workload.h"

/* Sleeps for a period at a time, and times how late it runs. */
static void sleep_often(long milliseconds, long period_us)
{
	uint64_t worst = 0, now, end;

	prctl(PR_SET_TIMERSLACK, 1);
	raise(SIGSTOP);
	now = clock_now_ns();
	for (end = now + (uint64_t)milliseconds * NS_PER_MS; now < end;) {
		uint64_t due = now + (uint64_t)period_us * NS_PER_US;
		struct timespec until = clock_timespec(due);

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
		now = clock_now_ns();
		worst = now - due > worst ? now - due : worst;
	}
	printf("%" PRIu64 "\n", worst);
}

static void sleep_as_realtime(long milliseconds, long period_us)
{
	require(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 10 }), "SCHED_FIFO");
	sleep_often(milliseconds, period_us);
}

/* Never sleeps, and times the gaps between its readings of the clock. */
static void compute(long milliseconds, long unused)
{
	uint64_t worst = 0, last, end;

	(void)unused;
	raise(SIGSTOP);
	last = clock_now_ns();
	for (end = last + (uint64_t)milliseconds * NS_PER_MS; last < end;) {
		uint64_t now;

		for (volatile int i = 0; i < 1000; i++)
			continue;
		now = clock_now_ns();
		worst = now - last > worst ? now - last : worst;
		last = now;
	}
	printf("%" PRIu64 "\n", worst);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "sleep", sleep_often },
					     { "realtime", sleep_as_realtime },
					     { "compute", compute },
					     { 0 } };

	return run_mode(modes, argc, argv);
}
