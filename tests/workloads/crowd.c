/* Event loops with thousands of descriptors. The first number is how many. */
#include <inttypes.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "loops.h"

/* A bound only: the tests end the run. */
#define RUN_MS 90000

static struct epoll_event events[1024];

static int add_eventfd(int epoll, unsigned int value)
{
	int fd = eventfd(value, 0);

	require(!epoll_ctl(epoll, EPOLL_CTL_ADD, fd,
			   &(struct epoll_event){ EPOLLIN, { .fd = fd } }),
		"epoll_ctl");
	return fd;
}

static int epoll_with_eventfds(long count, unsigned int value)
{
	int epoll = epoll_create1(0);

	allow_many_files();
	while (count--)
		add_eventfd(epoll, value);
	return epoll;
}

/* All are ready, and none is ever read. */
static void ignore_all(long count, long batch)
{
	int epoll = epoll_with_eventfds(count, 1);

	for (uint64_t end = after_ms(RUN_MS); clock_now_ns() < end;)
		epoll_wait(epoll, events, (int)batch, -1);
}

/* Healthy but saturated: each descriptor is read, and becomes ready again at once. */
static void serve_all(long count, long batch)
{
	int epoll = epoll_with_eventfds(count, 1);
	eventfd_t value;

	for (uint64_t end = after_ms(RUN_MS); clock_now_ns() < end;)
		for (int i = epoll_wait(epoll, events, (int)batch, -1); i-- > 0;)
			require(!eventfd_read(events[i].data.fd, &value) &&
					!eventfd_write(events[i].data.fd, 1),
				"eventfd");
}

/* One is never read. Between waits, the process writes to `batch` others in turn. */
static void ignore_one_of_many(long count, long batch)
{
	int epoll = epoll_create1(0), first = add_eventfd(epoll, 1) + 1;
	long next = 0;

	allow_many_files();
	for (long i = 0; i < count; i++)
		eventfd(0, 0);
	blame(first - 1);
	for (uint64_t end = after_ms(RUN_MS); clock_now_ns() < end;) {
		epoll_wait(epoll, events, 8, -1);
		for (long i = 0; i < batch; i++)
			require(!eventfd_write(first + (int)(next++ % count), 1), "eventfd");
	}
}

static volatile sig_atomic_t should_end;

static void end_soon(int number)
{
	(void)number;
	should_end = true;
}

/*
 * All descriptors are idle but one, which is never read if `is_ignored`. Runs from SIGCONT to
 * SIGTERM, with a sleep after each round, and prints its longest round in microseconds.
 */
static void time_rounds(long count, long is_ignored)
{
	int epoll = epoll_with_eventfds(count, 0), fd = add_eventfd(epoll, is_ignored != 0);
	uint64_t longest = 0;

	signal(SIGTERM, end_soon);
	raise(SIGSTOP);
	while (!should_end) {
		uint64_t start = clock_now_ns(), took;

		epoll_ctl(epoll, EPOLL_CTL_MOD, fd - 1,
			  &(struct epoll_event){ EPOLLIN, { .fd = fd - 1 } });
		epoll_wait(epoll, events, 8, 0);
		took = clock_now_ns() - start;
		longest = took > longest ? took : longest;
		usleep(500);
	}
	printf("%" PRIu64 "\n", longest / NS_PER_US);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "ignored", ignore_all },
		{ "served", serve_all },
		{ "mostly-served", ignore_one_of_many },
		{ "timed", time_rounds },
		{ 0 },
	};

	/* So that the descriptors that are made next have consecutive numbers. */
	closefrom(3);
	return run_mode(modes, argc, argv);
}
