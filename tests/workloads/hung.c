/*
 * Processes of several threads whose loop hangs for good. Each prints the id of the loop's thread.
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "loops.h"

static int loop;

static OWN_FRAME void read_from_backend(void)
{
	int ends[2];

	require(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	blame(gettid());
	require(read(ends[0], &(char){ 0 }, 1) == 1, "read");
	NO_TAIL_CALL();
}

static OWN_FRAME void *run_own_loop(void *unused)
{
	epoll_wait(loop, &(struct epoll_event){ 0 }, 1, 1);
	read_from_backend();
	NO_TAIL_CALL();
	return unused;
}

/* Named like the function that runs libevent's loops. */
static OWN_FRAME void *event_base_loop(void *unused)
{
	run_own_loop(NULL);
	NO_TAIL_CALL();
	return unused;
}

static void *wait_in_loop(void *unused)
{
	blame(gettid());
	for (;;)
		epoll_wait(loop, &(struct epoll_event){ 0 }, 1, -1);
	return unused;
}

static void *poll_loop(void *unused)
{
	blame(gettid());
	poll(&(struct pollfd){ loop, POLLIN }, 1, -1);
	return unused;
}

static OWN_FRAME void *compress_logs(void *unused)
{
	for (volatile unsigned int i = 0;; i++)
		if (!(i % 4000000))
			sched_yield();
	return unused;
}

static OWN_FRAME void *do_housekeeping(void *unused)
{
	pause();
	NO_TAIL_CALL();
	return unused;
}

static void start_thread(void *(*work)(void *))
{
	require(!pthread_create(&(pthread_t){ 0 }, NULL, work, NULL), "thread");
}

static void start_loop(void *(*work)(void *))
{
	loop = epoll_with(listen_on_loopback(), EPOLLIN);
	start_thread(work);
}

/* With `has_bystander`, the only thread that runs is not the loop's. */
static void hang_in_known_loop(long has_bystander, long unused)
{
	(void)unused;
	start_loop(event_base_loop);
	if (has_bystander)
		start_thread(compress_logs);
	do_housekeeping(NULL);
}

static void hang_in_own_loop(long has_bystander, long unused)
{
	(void)unused;
	start_loop(run_own_loop);
	if (has_bystander)
		start_thread(compress_logs);
	do_housekeeping(NULL);
}

/* Healthy until it is stopped; with `polls`, it waits in poll() on the epoll fd. */
static void wait_in_second_thread(long polls, long unused)
{
	(void)unused;
	start_loop(polls ? poll_loop : wait_in_loop);
	do_housekeeping(NULL);
}

/* Healthy: the main thread has its own loop, and nothing happens in the other one. */
static void keep_spare_loop(long first, long second)
{
	(void)first;
	(void)second;
	start_loop(do_housekeeping);
	loop = epoll_create1(0);
	wait_in_loop(NULL);
}

/* The second loop has only a wake-up fd, as that of a worker thread in Node.js has. */
static void keep_loop_without_socket(long is_hung, long unused)
{
	(void)unused;
	loop = epoll_with(eventfd(0, 0), EPOLLIN);
	start_thread(is_hung ? event_base_loop : compress_logs);
	if (!is_hung)
		blame(gettid());
	epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, -1);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "known-loop", hang_in_known_loop },	   { "own-loop", hang_in_own_loop },
		{ "waiting", wait_in_second_thread },	   { "spare", keep_spare_loop },
		{ "no-socket", keep_loop_without_socket }, { 0 },
	};

	return run_mode(modes, argc, argv);
}
