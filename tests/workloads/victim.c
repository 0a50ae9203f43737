/*
 * A task whose waits for a CPU are known. In most modes it stops itself first, times its waits, and
 * prints the longest, in ns.
 */
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "workload.h"

static int descriptor, poller;
static timer_t posix_timer;
static sigset_t alarms;

/* Sleeps for a period at a time, and times how late it runs. */
static void time_sleeps(void (*sleep_until)(uint64_t due), long milliseconds, long period_us)
{
	uint64_t worst = 0, now, end;

	prctl(PR_SET_TIMERSLACK, 1);
	raise(SIGSTOP);
	now = clock_now_ns();
	for (end = now + (uint64_t)milliseconds * NS_PER_MS; now < end;) {
		uint64_t due = now + (uint64_t)period_us * NS_PER_US;

		sleep_until(due);
		now = clock_now_ns();
		worst = now > due + worst ? now - due : worst;
	}
	printf("%" PRIu64 "\n", worst);
}

static void nanosleep_until(uint64_t due)
{
	struct timespec until = clock_timespec(due);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static void sleep_often(long milliseconds, long period_us)
{
	time_sleeps(nanosleep_until, milliseconds, period_us);
}

static void set_timerfd(uint64_t due)
{
	struct itimerspec once = { .it_value = clock_timespec(due) };

	require(!timerfd_settime(descriptor, TFD_TIMER_ABSTIME, &once, NULL), "timerfd_settime");
}

static void read_timerfd(void)
{
	uint64_t expiries;

	require(read(descriptor, &expiries, sizeof(expiries)) > 0, "read");
}

static void read_timerfd_at(uint64_t due)
{
	set_timerfd(due);
	read_timerfd();
}

static void sleep_on_timerfd(long milliseconds, long period_us)
{
	descriptor = timerfd_create(CLOCK_MONOTONIC, 0);
	time_sleeps(read_timerfd_at, milliseconds, period_us);
}

static void poll_timerfd_at(uint64_t due)
{
	struct epoll_event event;

	set_timerfd(due);
	require(epoll_wait(poller, &event, 1, -1) == 1, "epoll_wait");
}

static void sleep_in_epoll(long milliseconds, long period_us)
{
	descriptor = timerfd_create(CLOCK_MONOTONIC, 0);
	poller = epoll_create1(0);
	require(!epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){ EPOLLIN }),
		"epoll_ctl");
	time_sleeps(poll_timerfd_at, milliseconds, period_us);
}

static void block_alarms(void)
{
	sigaddset(&alarms, SIGALRM);
	sigprocmask(SIG_BLOCK, &alarms, NULL);
}

static void set_posix_timer(uint64_t due)
{
	struct itimerspec once = { .it_value = clock_timespec(due) };

	require(!timer_settime(posix_timer, TIMER_ABSTIME, &once, NULL), "timer_settime");
}

static void await_posix_timer(uint64_t due)
{
	set_posix_timer(due);
	sigwaitinfo(&alarms, NULL);
}

static void sleep_on_posix_timer(long milliseconds, long period_us)
{
	block_alarms();
	require(!timer_create(CLOCK_MONOTONIC, NULL, &posix_timer), "timer_create");
	time_sleeps(await_posix_timer, milliseconds, period_us);
}

/* Under a second, and not zero, which would mean "never". */
static struct timeval time_until(uint64_t due)
{
	uint64_t now = clock_now_ns();

	return (struct timeval){ .tv_usec = 1 + (long)((due > now ? due - now : 0) / NS_PER_US) };
}

static void await_interval_timer(uint64_t due)
{
	require(!setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = time_until(due) }, NULL),
		"setitimer");
	sigwaitinfo(&alarms, NULL);
}

static void sleep_on_interval_timer(long milliseconds, long period_us)
{
	block_alarms();
	time_sleeps(await_interval_timer, milliseconds, period_us);
}

static void time_out_at(uint64_t due)
{
	struct timeval timeout = time_until(due);
	char byte;

	setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	require(recv(descriptor, &byte, 1, 0) < 0, "recv");
}

/* A socket's timeout is a timer of the timer wheel. */
static void sleep_on_socket(long milliseconds, long period_us)
{
	descriptor = socket(AF_UNIX, SOCK_DGRAM, 0);
	time_sleeps(time_out_at, milliseconds, period_us);
}

static pthread_t start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	require(!pthread_create(&thread, NULL, run, argument), "pthread_create");
	return thread;
}

static void *expire_timerfd(void *unused)
{
	clock_sleep(200 * NS_PER_MS);
	set_timerfd(1);
	return unused;
}

static void *expire_posix_timer(void *unused)
{
	clock_sleep(200 * NS_PER_MS);
	set_posix_timer(1);
	return unused;
}

static void step_clock(time_t seconds)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	now.tv_sec += seconds;
	require(!clock_settime(CLOCK_REALTIME, &now), "clock_settime");
}

static void *step_past_timer(void *unused)
{
	clock_sleep(200 * NS_PER_MS);
	step_clock(200);
	return unused;
}

/*
 * Sleeps thrice for 200 ms, until a timer fires on time although its expiry is long past: another
 * thread sets it so, or steps its clock. For VMs only.
 */
static void sleep_on_past_timers(long unused, long also_unused)
{
	(void)unused, (void)also_unused;
	block_alarms();
	require(!timer_create(CLOCK_MONOTONIC, NULL, &posix_timer), "timer_create");
	start_thread(expire_posix_timer, NULL);
	sigwaitinfo(&alarms, NULL);
	descriptor = timerfd_create(CLOCK_REALTIME, 0);
	start_thread(expire_timerfd, NULL);
	read_timerfd();
	start_thread(step_past_timer, NULL);
	read_timerfd_at(((uint64_t)time(NULL) + 100) * NS_PER_SECOND);
	step_clock(-200);
}

static void nap(long count)
{
	while (count--)
		clock_sleep(NS_PER_MS);
}

static void *nap_and_exec(void *unused)
{
	(void)unused;
	prctl(PR_SET_NAME, "second");
	printf("%d\n", gettid());
	fflush(stdout);
	nap(30);
	execlp("victim", "victim", "nap", "50", NULL);
	err(1, "exec");
}

static void nap_often(long count, long unused)
{
	(void)unused;
	prctl(PR_SET_NAME, "after");
	nap(count);
}

/*
 * The thread "main" sleeps 10 times. The thread "second" prints its id, sleeps 30 times and calls
 * exec. As "after", it then sleeps 50 times. The one with the higher priority is the first to run
 * once the main thread has begun to exit: the second, if `outranks`.
 */
static void exec_from_second_thread(long outranks, long unused)
{
	pthread_t second;

	(void)unused;
	prctl(PR_SET_NAME, "main");
	require(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 10 }), "SCHED_FIFO");
	second = start_thread(nap_and_exec, NULL);
	require(!pthread_setschedprio(second, outranks ? 11 : 9), "pthread_setschedprio");
	nap(10);
	pause();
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
					     { "timerfd", sleep_on_timerfd },
					     { "epoll", sleep_in_epoll },
					     { "posix", sleep_on_posix_timer },
					     { "itimer", sleep_on_interval_timer },
					     { "socket", sleep_on_socket },
					     { "past", sleep_on_past_timers },
					     { "exec", exec_from_second_thread },
					     { "nap", nap_often },
					     { "compute", compute },
					     { 0 } };

	return run_mode(modes, argc, argv);
}
