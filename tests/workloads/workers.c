/* Four workers on one listener, and a client. The first number is how many ms it runs. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "loops.h"

#define WORKERS 4

static int listener, shared_epoll;
static uint32_t mask = EPOLLIN;
/* An exclusive waiter that registers again goes to the back of the queue. */
static bool takes_turns;
static long accept_delay_us;
static int timeout_ms = -1;
/* If set, on one CPU, the other workers wake for each event and find it gone. */
static bool first_always_wins;

static __attribute__((noreturn)) void *work(void *unused)
{
	int epoll = shared_epoll ?: epoll_with(listener, mask);
	struct epoll_event events[8];

	(void)unused;
	for (;;) {
		epoll_wait(epoll, events, 8, timeout_ms);
		if (accept_delay_us)
			usleep((useconds_t)accept_delay_us);
		close(accept(listener, NULL, NULL));
		if (takes_turns)
			watch(epoll, EPOLL_CTL_DEL, listener, 0);
		if (takes_turns || (mask & EPOLLONESHOT))
			watch(epoll, takes_turns ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, listener, mask);
	}
}

static void connect_for(long milliseconds)
{
	blame(listener);
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;) {
		usleep(3000);
		close(connect_to(listener));
	}
}

static void run_processes(long milliseconds, long delay_us)
{
	pid_t workers[WORKERS];

	accept_delay_us = delay_us;
	listener = listen_on_loopback();
	for (size_t i = 0; i < WORKERS; i++)
		if (!(workers[i] = fork()))
			work(NULL);
	if (first_always_wins)
		require(!sched_setscheduler(workers[0], SCHED_FIFO, &(struct sched_param){ 1 }),
			"SCHED_FIFO");
	connect_for(milliseconds);
	for (size_t i = 0; i < WORKERS; i++)
		require(!kill(workers[i], SIGKILL) && wait(NULL) > 0, "kill");
}

static void run_exclusive(long milliseconds, long is_fair)
{
	mask |= EPOLLEXCLUSIVE;
	takes_turns = is_fair;
	run_processes(milliseconds, 0);
}

static void run_losers(long milliseconds, long timeout)
{
	first_always_wins = true;
	timeout_ms = (int)timeout;
	run_processes(milliseconds, 0);
}

static __attribute__((noreturn)) void *stand_by(void *unused)
{
	int epoll = epoll_with(listener, mask);
	struct epoll_event event;

	(void)unused;
	for (;;)
		epoll_wait(epoll, &event, 1, 100);
}

/* One connection at a time, each with many requests, and too brief for most scans to see it. */
static void run_bursts(long milliseconds, long unused)
{
	struct epoll_event event;
	pthread_t thread;
	char byte = 0;
	int epoll;

	(void)unused;
	mask |= EPOLLEXCLUSIVE;
	listener = listen_on_loopback();
	epoll = epoll_with(listener, mask);
	for (size_t i = 1; i < WORKERS; i++)
		require(!pthread_create(&thread, NULL, stand_by, NULL), "thread");
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;) {
		int client = connect_to(listener), server = accept(listener, NULL, NULL);

		watch(epoll, EPOLL_CTL_ADD, server, EPOLLIN);
		for (int i = 0; i < 500; i++) {
			require(write(client, &byte, 1) == 1, "write");
			epoll_wait(epoll, &event, 1, -1);
			require(read(server, &byte, 1) == 1, "read");
		}
		close(server);
		close(client);
		epoll_wait(epoll, &event, 1, 700);
	}
}

static void run_threads(long milliseconds, long is_one_shot)
{
	pthread_t thread;

	mask |= is_one_shot ? EPOLLONESHOT : 0;
	accept_delay_us = 1000;
	listener = listen_on_loopback();
	shared_epoll = epoll_with(listener, mask);
	for (size_t i = 0; i < WORKERS; i++)
		require(!pthread_create(&thread, NULL, work, NULL), "thread");
	connect_for(milliseconds);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "processes", run_processes }, { "exclusive", run_exclusive },
		{ "losers", run_losers },	{ "bursts", run_bursts },
		{ "threads", run_threads },	{ 0 },
	};

	return run_mode(modes, argc, argv);
}
